/* Where the memory of a process is, and how that has changed. Strings are owned, and NULL where unknown. */
#pragma once

#include "model/blocks.h"

typedef enum {
    MEMORY_HEAP_USED, /* blocks, with their headers */
    MEMORY_HEAP_FREE,
    MEMORY_ANONYMOUS, /* also any heap that was not walked, and changed pages of files */
    MEMORY_STACKS,
    MEMORY_FILES,
    MEMORY_SHARED,
    MEMORY_RESERVED, /* without any access */
    MEMORY_KIND_COUNT
} MemoryKind;

typedef struct {
    const char *key;
    const char *title;
} MemoryKindName;

extern const MemoryKindName memory_kind_names[MEMORY_KIND_COUNT];

/* In bytes. A difference may be negative. */
typedef struct {
    int64_t resident;
    int64_t swapped;
    int64_t address_space;
} MemoryAmount;

typedef struct {
    char *name;
    int64_t blocks;
    int64_t bytes;
} FootprintGroup;

typedef VECTOR(FootprintGroup) FootprintGroups;

/* A process may have several, such as a native and a managed one. */
typedef struct {
    char *name;
    MemoryAmount used;
    MemoryAmount free;
    uint64_t free_at_end; /* as in a HeapArea */
    uint64_t blocks;
    uint64_t bytes;
    FootprintGroups groups; /* the largest first; empty unless they were asked for */
} FootprintHeap;

typedef struct {
    bool is_known;
    bool has_residence; /* or else only address space was compared */
    bool has_heap;      /* or else the heap counts as anonymous memory on both sides */
    uint64_t seconds;   /* 0 if it is not known */
    MemoryAmount total;
    MemoryAmount kinds[MEMORY_KIND_COUNT];
    FootprintGroups groups; /* that have changed; the greatest growth first */
} FootprintGrowth;

typedef struct {
    int pid;
    char *program;
    uint64_t time;      /* in seconds since 1970; 0 for a core */
    bool has_residence; /* a core tells only of address space */
    MemoryAmount total; /* the kinds add up to it */
    MemoryAmount kinds[MEMORY_KIND_COUNT];
    VECTOR(FootprintHeap) heaps; /* that were walked */
    uint64_t stacks;             /* how many */
    char *largest_file;          /* of the files and shared memory */
    uint64_t limit;              /* of its cgroup; 0 if there is none */
    uint64_t limit_usage;        /* by all that the limit covers, less the cached files that would be dropped first */
    uint64_t pause;              /* the nanoseconds for which it was stopped */
    FootprintGrowth growth;
    char *verdict;
    char *next;
    TextList notes;
} Footprint;

void memory_amount_add(MemoryAmount *sum, MemoryAmount amount, int64_t factor);

void footprint_groups_deinit(FootprintGroups *groups);
void footprint_deinit(Footprint *footprint);
