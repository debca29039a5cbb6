/* Hands out runs of spans. A span that is handed out is accessible and holds zeros, and so do a paged one's slots. Free
 * spans of the paged zone are not mapped, so a large block gives its address space back as it does with glibc. */
#pragma once

#include "agent/region.h"
#include "layout/heap.h"

extern HIDDEN Zone packed_zone, paged_zone;

/* For each page of the paged zone: the live block that it is accessible for, or NULL. A huge block has only its first
 * pages here. */
extern HIDDEN const Extent **page_extents;

void zones_init(void);

/* The first of `count` spans, or 0. They are of no kind until the caller gives them one. */
uint32_t zone_take(Zone *zone, size_t count);

/* Wipes a run and takes it back. */
void zone_give(Zone *zone, uint32_t first, size_t count);

/* How many bytes of the zones are in memory, and of all the agent's tables. */
void zones_resident(uint64_t *blocks, uint64_t *tables);

ALWAYS_INLINE size_t zone_size(const Zone *zone)
{
    return atomic_load_explicit(&zone->size, memory_order_acquire);
}

ALWAYS_INLINE bool zones_cover(Address address)
{
    return address - packed_zone.base < 2 * ZONE_LIMIT && packed_zone.base != 0;
}

ALWAYS_INLINE bool is_poison(Address address)
{
    return address >= POISON_BITS && zones_cover(address & ~POISON_BITS);
}

/* Doubly linked lists of spans. */
void span_list_push(Zone *zone, uint32_t *list, uint32_t index);
void span_list_remove(Zone *zone, uint32_t *list, uint32_t index);
