/* How many bytes may be touched from an address on. This runs in every checked libc call. */
#pragma once

#include "agent/heap/zones.h"

#define UNLIMITED_ROOM SIZE_MAX

size_t heap_room_slowly(Address address);

/* Starts fetching what a free will need, so that it arrives while the stack is being taken. */
ALWAYS_INLINE void heap_prefetch(const void *pointer)
{
    Address offset = (Address)pointer - packed_zone.base;
    if (offset >= zone_size(&packed_zone))
        return;
    const Span *span = &packed_zone.spans[offset >> SPAN_SHIFT];
    size_t index = span_slot_index(span, offset % SPAN_BYTES) % MAX_SLOTS_IN_SPAN;
    __builtin_prefetch(&((const SpanSlots *)packed_zone.slots)[offset >> SPAN_SHIFT].slots[index], 1);
    __builtin_prefetch((const char *)pointer - FRONT_CANARY, 1);
    __builtin_prefetch((const char *)pointer + span->slot_size - BLOCK_ALIGNMENT, 1);
}

/* 0 in a freed block, between blocks and for poison; UNLIMITED_ROOM outside the heap. */
ALWAYS_INLINE size_t heap_room(const void *pointer)
{
    Address address = (Address)pointer, offset = address - packed_zone.base;
    if (offset < zone_size(&packed_zone)) {
        const Span *span = &packed_zone.spans[offset >> SPAN_SHIFT];
        uint32_t within = offset % SPAN_BYTES - BLOCK_ALIGNMENT;
        size_t index = span_slot_index(span, within);
        if (likely(index < span->slot_count)) {
            const Slot *slot = &((const SpanSlots *)packed_zone.slots)[offset >> SPAN_SHIFT].slots[index];
            uint64_t head = atomic_load_explicit(&slot->head, memory_order_relaxed);
            int64_t room = (int64_t)((index + 1) * span->slot_size - FRONT_CANARY - slot_slack(head) - within);
            if (likely((head & (SLOT_STATE_MASK | SLOT_ALIGNMENT_MASK)) == SLOT_LIVE && room > 0))
                return (size_t)room;
        }
    } else if (likely((offset & ~POISON_BITS) >= 2 * ZONE_LIMIT)) {
        return UNLIMITED_ROOM;
    }
    return heap_room_slowly(address);
}
