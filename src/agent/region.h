/* The agent's memory: arrays that grow in place.
 *
 * Nothing is reserved. The regions begin far apart, at a random place in a part of the address space that the kernel
 * does not hand out, and are mapped as they grow. So the agent adds to the virtual size only what it uses, and
 * `ulimit -v`, mlockall and core dumps behave. */
#pragma once

#include "layout/heap.h"

/* The two zones come first, so one comparison tells whether an address may be the heap's. */
typedef enum {
    REGION_PACKED,
    REGION_PAGED,
    REGION_PACKED_SLOTS,
    REGION_PAGED_SLOTS,
    REGION_PAGE_EXTENTS,
    REGION_PACKED_SPANS,
    REGION_PAGED_SPANS,
    REGION_DEPOT,
    REGION_HINTS,
    REGION_SITES,
    REGION_MODULES,
    REGION_PATHS,
    REGION_THREADS,
    REGION_ALTERNATE_STACKS,
    REGION_CACHES,
    REGION_BATCHES,
    REGION_LEAKS,
    REGION_MAPPINGS,
    REGION_POOLED,
    REGION_USAGE,
    REGION_LOCKERS,
    REGION_ORDERS,
    REGION_ORDERED_LOCKS,
    REGION_DESCRIPTORS,
    REGION_COUNT,
} RegionId;

void regions_init(void);

void *region_base(RegionId id);

/* Makes the first `size` bytes usable. They start as zeros. Each region is guarded by a lock of its user. */
bool region_reach(RegionId id, size_t size);

/* The next `size` bytes, or NULL. */
void *region_take(RegionId id, size_t size);

/* Maps zeros where nothing is mapped. Returns 0 or a negative errno. */
int memory_map_at(Address start, size_t size);

/* Replaces our own pages with fresh ones. */
bool memory_replace(Address start, size_t size, int protection);

/* How many bytes are in memory: of a range, and of all that region_reach has mapped. */
uint64_t memory_resident(Address start, size_t size);
uint64_t regions_resident(void);
