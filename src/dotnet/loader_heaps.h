/* The native memory in which the runtime keeps types, stubs and compiled code. */
#pragma once

#include "dotnet/runtime.h"

typedef struct {
    const char *owner; /* static: "System Domain", "Domain", "Collectible" or "JIT Manager" */
    Address owner_address;
    char *name;
    uint64_t blocks;
    uint64_t reserved;
    uint64_t committed;
} LoaderHeap;

typedef VECTOR(LoaderHeap) LoaderHeaps;

/* Those that have any memory, owner by owner. */
Error *loader_heaps_read(Runtime *runtime, LoaderHeaps *heaps);
void loader_heaps_deinit(LoaderHeaps *heaps);
