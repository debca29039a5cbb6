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
    size_t index = span_slot_index(span, offset % SPAN_BYTES);
    __builtin_prefetch((const char *)span->slots + offsetof(SpanSlots, slots) + index * sizeof(Slot), 1);
    __builtin_prefetch((const char *)pointer - FRONT_CANARY, 1);
    __builtin_prefetch((const char *)pointer + span->slot_size - BLOCK_ALIGNMENT, 1);
}

/* The usual cases, with no call. 0 means "look closer". */
ALWAYS_INLINE size_t heap_plain_room(const void *pointer)
{
    Address address = (Address)pointer, offset = address - packed_zone.base;
    if (offset < zone_size(&packed_zone)) {
        const Span *span = &packed_zone.spans[offset >> SPAN_SHIFT];
        uint32_t within = offset % SPAN_BYTES - BLOCK_ALIGNMENT;
        size_t index = span_slot_index(span, within);
        if (unlikely(index >= span->slot_count))
            return 0;
        uint64_t head = atomic_load_explicit(&span->slots->slots[index].head, memory_order_relaxed);
        int64_t room = (int64_t)((index + 1) * span->slot_size - FRONT_CANARY - slot_slack(head) - within);
        return likely((head & (SLOT_STATE_MASK | SLOT_ALIGNMENT_MASK)) == SLOT_LIVE && room > 0) ? (size_t)room : 0;
    }
    if ((offset & ~POISON_BITS) >= 2 * ZONE_LIMIT)
        return UNLIMITED_ROOM;
    /* Large blocks and a program's first ones are paged, and often its busiest. */
    const Extent *extent = likely(offset - ZONE_LIMIT < zone_size(&paged_zone))
                               ? __atomic_load_n(&page_extents[(offset - ZONE_LIMIT) / PAGE_BYTES], __ATOMIC_ACQUIRE)
                               : NULL;
    return likely(extent && address - extent->start < extent->size) ? extent->start + extent->size - address : 0;
}

/* 0 in a freed block, between blocks and for poison; UNLIMITED_ROOM outside the heap. */
ALWAYS_INLINE size_t heap_room(const void *pointer)
{
    size_t room = heap_plain_room(pointer);
    return likely(room) ? room : heap_room_slowly((Address)pointer);
}
