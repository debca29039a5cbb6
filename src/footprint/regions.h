/* A target's mappings, with how much of each is in memory, and the state of their pages. */
#pragma once

#include "model/footprint.h"
#include "target/target.h"

typedef struct {
    Range range;
    MemoryKind kind; /* as far as the mapping alone tells */
    bool is_writable;
    char *path;
    uint64_t resident; /* these four are 0 in a core */
    uint64_t anonymous;
    uint64_t swapped;
    uint64_t huge; /* in pages of hugetlbfs, which the kernel does not count as resident */
} Region;

/* In order of address, without overlaps. */
typedef VECTOR(Region) Regions;

Error *regions_read(const Target *target, Regions *regions);
void regions_deinit(Regions *regions);

typedef enum {
    PAGE_ABSENT,
    PAGE_OWN,      /* resident, and mapped only here */
    PAGE_DOUBTFUL, /* shared since a fork, or the page of zeros, which does not count */
    PAGE_AWAY,     /* in swap */
    PAGE_STATE_COUNT
} PageState;

/* Of the first page of the range; the rest of it is read ahead. Where the kernel will not tell, it is doubtful. */
PageState page_state(Pagemap *pagemap, Range range);
