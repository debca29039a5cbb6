/* The shared stock of free slots, by size class. Slots go out in address order, which keeps new blocks together. */
#pragma once

#include "agent/heap/zones.h"
#include "agent/lock.h"

ALWAYS_INLINE Slot *ref_packed_slot(SlotRef ref)
{
    return &packed_zone.spans[ref_span(ref)].slots->slots[ref_index(ref)];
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
