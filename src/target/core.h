/* An ELF core, from inquest, the kernel, gcore or createdump, perhaps compressed with zstd. Nothing in it is trusted.
 */
#pragma once

#include "target/stop.h"

typedef struct {
    Range range; /* of the bytes that the file holds */
    uint64_t offset;
} CoreSegment;

typedef struct Core {
    int fd;
    int pid;
    char name[17];
    bool truncated;
    ThreadList threads;
    VECTOR(CoreSegment) segments; /* these two in order of address */
    MappingList mappings;
    VECTOR(uint64_t) auxv;
} Core;

/* It must be destroyed even after an error. */
Error *core_open(const char *path, Core **core);
void core_destroy(Core *core);

/* As target_read. */
size_t core_read(const Core *core, Address address, void *out, size_t size);
