/* All of an ELF core that comes before the memory: its header, the list of segments and the notes. */
#pragma once

#include <sys/procfs.h>

#include "dump/regions.h"
#include "target/core.h"

typedef struct {
    ThreadLabel label;
    elf_gregset_t registers;
    void *vectors; /* as from thread_read_vectors, or NULL */
    size_t vector_bytes;
} SavedThread;

/* Each owns its vectors. */
typedef VECTOR(SavedThread) SavedThreads;

void saved_threads_deinit(SavedThreads *threads);

typedef struct {
    const Target *target;
    const MappingList *mappings;
    const RegionList *regions;
    const SavedThreads *threads;
    const OuterRoots *outer_roots;
    int first_tid;    /* the thread that debuggers begin with */
    siginfo_t signal; /* that it was taking, or zeros */
} CoreContents;

/* Fills whole pages. The memory of the regions is to follow, in their order. Returns NULL for lack of memory. */
char *headers_make(const CoreContents *contents, size_t *size);
