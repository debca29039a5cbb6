/* The native memory in which the runtime keeps types, stubs and compiled code. */
#pragma once

#include "dotnet/runtime.h"

typedef struct {
    Range range;
    uint64_t committed;
} LoaderBlock;

typedef struct {
    const char *owner; /* static: "System Domain", "Domain 1", "Collectible" or "JIT Manager" */
    Address owner_address;
    Address allocator; /* 0 for code */
    char *name;
    VECTOR(LoaderBlock) blocks;
    uint64_t reserved;
    uint64_t committed;
} LoaderHeap;

typedef VECTOR(LoaderHeap) LoaderHeaps;

/* Those that have any memory, owner by owner. */
Error *loader_heaps_read(Runtime *runtime, LoaderHeaps *heaps);
void loader_heaps_deinit(LoaderHeaps *heaps);
