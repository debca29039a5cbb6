/* The shared stock of free slots, by size class. Slots go out in address order, which keeps new blocks together. */
#pragma once

#include "agent/heap/zones.h"
#include "agent/lock.h"

/* A slot, from bit 0: its offset in its zone (41 bits), its index in its span (13), its class. */
typedef uint64_t SlotRef;

enum { REF_INDEX_SHIFT = 41, REF_CLASS_SHIFT = 54 };
static_assert(ZONE_LIMIT == 1UL << REF_INDEX_SHIFT && MAX_SLOTS_IN_SPAN == 1 << (REF_CLASS_SHIFT - REF_INDEX_SHIFT),
              "a reference has room for every slot");

ALWAYS_INLINE SlotRef ref_make(uint64_t offset, uint64_t index, uint64_t size_class)
{
    return offset | index << REF_INDEX_SHIFT | size_class << REF_CLASS_SHIFT;
}

ALWAYS_INLINE uint64_t ref_offset(SlotRef ref)
{
    return ref % ZONE_LIMIT;
}

ALWAYS_INLINE uint32_t ref_span(SlotRef ref)
{
    return (uint32_t)(ref_offset(ref) >> SPAN_SHIFT);
}

ALWAYS_INLINE uint32_t ref_index(SlotRef ref)
{
    return (ref >> REF_INDEX_SHIFT) % MAX_SLOTS_IN_SPAN;
}

ALWAYS_INLINE unsigned ref_class(SlotRef ref)
{
    return (unsigned)(ref >> REF_CLASS_SHIFT);
}

ALWAYS_INLINE Slot *ref_packed_slot(SlotRef ref)
{
    return &((SpanSlots *)packed_zone.slots)[ref_span(ref)].slots[ref_index(ref)];
}

/* The class of paged slots with this many accessible pages, from 1 to PAGED_CLASSES - 1. */
ALWAYS_INLINE unsigned paged_class(size_t pages)
{
    return PACKED_CLASSES + (unsigned)pages;
}

/* Takes up to `wanted` slots, the lowest last. Returns how many: 0 if memory, or a paged span's guards, cannot be had.
 */
size_t class_take(unsigned size_class, SlotRef *refs, size_t wanted);

/* Takes back slots of one class. */
void class_give(const SlotRef *refs, size_t count);

/* Gives empty packed spans to the kernel until at most `keep` remain. Returns whether there were more. */
bool classes_trim(size_t keep);
