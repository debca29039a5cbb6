/* The guarded heap's metadata. None of it lies among the blocks, and all of it is found from an address by arithmetic.
 *
 * There are two zones, each an array of spans. A span of the packed zone holds slots of one size class:
 *
 *     | 8 unused | 8 canary, block, canary | 8 canary, block, canary | ...
 *
 * A span of the paged zone holds slots of whole pages between guards, or begins a run that holds one large block:
 *
 *     | guard | canary, block, canary | guard | canary, block, canary | guard | ...
 */
#pragma once

#include <assert.h>

#include "base/syscall_x86_64.h"
#include "layout/stack.h"

enum {
    SPAN_SHIFT = 18,
    SPAN_BYTES = 1 << SPAN_SHIFT,
    BLOCK_ALIGNMENT = 16,
    FRONT_CANARY = 8,
    FIRST_PACKED_SLOT = BLOCK_ALIGNMENT - FRONT_CANARY, /* its offset in the span */
    MIN_SLOT = 32,
    MAX_SLOT = 120 * KIB,
    MAX_SLOTS_IN_SPAN = SPAN_BYTES / MIN_SLOT,
    MAX_PAGED_SLOTS_IN_SPAN = SPAN_BYTES / PAGE_BYTES / 2,
    RECIPROCAL_SHIFT = 36,
    THREAD_NUMBER_BITS = 20,
};

#define ZONE_LIMIT ((uint64_t)2 << 40)

/* No valid UTF-8 holds this byte, it ends no string, and a word of it is no pointer. */
enum { CANARY_BYTE = 0xc1 };
#define CANARY_WORD (CANARY_BYTE * 0x0101010101010101U)

/* Each word of a freed block holds the block's address with these bits set, which makes it a kernel address. */
#define POISON_BITS 0xffff800000000000U

typedef enum {
    SPAN_FOREIGN, /* not the heap's memory: something else was mapped there first */
    SPAN_FREE,
    SPAN_PACKED,
    SPAN_PAGED,
    SPAN_LARGE, /* each span of a run */
} SpanKind;

typedef struct {
    struct SpanSlots *slots; /* once set it is never cleared, but it is the span's only while that has slots */
    uint32_t slot_size;      /* a paged slot includes the guard after it */
    uint32_t reciprocal;     /* offset * reciprocal >> RECIPROCAL_SHIFT is offset / slot_size */
    uint16_t slot_count;     /* 0 unless the span is packed or paged */
    uint16_t available;      /* slots that are in no block, cache or quarantine */
    uint8_t kind;
    uint8_t size_class;
    uint32_t run_first; /* the first span of the large or free run */
    uint32_t run_length;
    uint32_t next; /* list links; span 0 is never used, so 0 ends a list */
    uint32_t previous;
} Span;

/* Slot.head, from bit 0: state (2), family (2), flags (4), log2 of an alignment above the usual (6), more flags (2),
 * the bytes of a packed slot that are neither block nor front canary (16), the allocation's stack (32). */
enum {
    SLOT_UNUSED = 0,
    SLOT_LIVE = 1,
    SLOT_BUSY = 2, /* being allocated or freed: its bytes prove nothing */
    SLOT_FREED = 3,
    SLOT_STATE_MASK = 3,
    SLOT_FAMILY_SHIFT = 2,
    SLOT_FAMILY_MASK = 3 << SLOT_FAMILY_SHIFT,
    SLOT_WATCHED = 1 << 4, /* its end matters: it is the loader's entry for a module, or holds a lock */
    SLOT_RESIZED = 1 << 5, /* came from realloc */
    SLOT_EXCUSED = 1 << 6, /* its damage has been reported */
    SLOT_RETIRED = 1 << 7, /* its guards were tampered with, so it is never reused */
    SLOT_ALIGNMENT_SHIFT = 8,
    SLOT_ALIGNMENT_MASK = 0x3f << SLOT_ALIGNMENT_SHIFT,
    SLOT_HOST = 1 << 14,    /* a pool has declared blocks within it */
    SLOT_COUNTED = 1 << 15, /* by --stats */
    SLOT_SLACK_SHIFT = 16,
    SLOT_STACK_SHIFT = 32,
};

/* Slot.history, from bit 0: the allocating thread's number, the freeing thread's, the stack of the free. */
enum { HISTORY_FREER_SHIFT = THREAD_NUMBER_BITS, HISTORY_STACK_SHIFT = 2 * THREAD_NUMBER_BITS };
static_assert(HISTORY_STACK_SHIFT + STACK_ID_BITS == 64, "the history fills a word");

typedef struct {
    _Atomic uint64_t head;
    _Atomic uint64_t history;
} Slot;

/* Where the block of a paged slot or large run lies. */
typedef struct {
    Address start;
    uint64_t size;
    Address area_start; /* the pages that are accessible while the block lives */
    Address area_end;
    Address next_quarantined;
    /* Flags, as bytes, since a damaged bool cannot be read. */
    uint8_t guarded; /* not so for a large block that had to do without */
    uint8_t open;    /* the area is accessible */
    uint8_t sealed;  /* it is not, but keeps its contents */
} Extent;

/* Each span that has slots has as much of one of these as it needs; in the paged zone, a page. */
typedef struct SpanSlots {
    uint64_t available[MAX_SLOTS_IN_SPAN / 64]; /* a bit for each slot */
    union {
        Slot slots[MAX_SLOTS_IN_SPAN];
        struct {
            Slot paged_slots[MAX_PAGED_SLOTS_IN_SPAN];
            Extent extents[MAX_PAGED_SLOTS_IN_SPAN];
        };
    };
} SpanSlots;
static_assert(offsetof(SpanSlots, extents) + MAX_PAGED_SLOTS_IN_SPAN * sizeof(Extent) <= PAGE_BYTES,
              "paged slots need one page");

typedef struct {
    Address base;
    _Atomic uint64_t size; /* grows only */
    Span *spans;
    bool paged;
} Zone;

ALWAYS_INLINE Address zone_span_address(const Zone *zone, size_t span)
{
    return zone->base + (span << SPAN_SHIFT);
}

ALWAYS_INLINE unsigned slot_state(uint64_t head)
{
    return head & SLOT_STATE_MASK;
}

ALWAYS_INLINE StackId slot_stack(uint64_t head)
{
    return (StackId)(head >> SLOT_STACK_SHIFT);
}

ALWAYS_INLINE size_t slot_slack(uint64_t head)
{
    return (uint16_t)(head >> SLOT_SLACK_SHIFT);
}

ALWAYS_INLINE Address packed_block_start(Address slot_start, uint64_t head)
{
    return align_up(slot_start + FRONT_CANARY, (uint64_t)1 << (head >> SLOT_ALIGNMENT_SHIFT & 63));
}

/* How many slots belong to the span at this index. A large block counts in the first span of its run. */
static inline size_t span_own_slots(const Span *span, size_t index)
{
    return span->kind == SPAN_LARGE ? span->run_first == index : span->slot_count;
}

static inline uint32_t span_reciprocal(uint32_t slot_size)
{
    return (uint32_t)((1UL << RECIPROCAL_SHIFT) / slot_size + 1);
}

/* The slot that holds the byte `offset` bytes after the span's first slot begins. */
ALWAYS_INLINE size_t span_slot_index(const Span *span, uint32_t offset)
{
    return (uint64_t)offset * span->reciprocal >> RECIPROCAL_SHIFT;
}

/* Finds the slot that holds an address of the span at `*index`, or the nearest. For a large block it moves `*index` to
 * the first span of the run. False if the span holds no slots. */
ALWAYS_INLINE bool span_locate(const Zone *zone, const Span *span, Address address, size_t *index, size_t *slot)
{
    uint32_t offset = address % SPAN_BYTES, first = zone->paged ? PAGE_BYTES : FIRST_PACKED_SLOT;
    bool large = span->kind == SPAN_LARGE && span->run_first;
    *index = large ? span->run_first : *index;
    *slot = large || offset < first ? 0 : min_u64(span_slot_index(span, offset - first), span->slot_count - 1U);
    return large || span->slot_count > 0;
}

ALWAYS_INLINE Address packed_slot_start(const Zone *zone, size_t index, const Span *span, size_t slot)
{
    return zone_span_address(zone, index) + FIRST_PACKED_SLOT + slot * span->slot_size;
}

/* The block that is in a slot, or was there last. */
ALWAYS_INLINE Range slot_block(const Zone *zone, size_t index, const Span *span, const SpanSlots *slots, size_t slot,
                               uint64_t head)
{
    Address start =
        zone->paged ? slots->extents[slot].start : packed_block_start(packed_slot_start(zone, index, span, slot), head);
    return (Range){
        start, start + (zone->paged ? slots->extents[slot].size : span->slot_size - FRONT_CANARY - slot_slack(head))};
}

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

enum { BATCH_REFS = 126 };

/* Freed packed slots go through the quarantine together. A batch that is not in use has none. */
typedef struct Batch {
    struct Batch *next;
    uint32_t count;
    uint32_t bytes;
    SlotRef refs[BATCH_REFS];
} Batch;

/* Size classes are 16 bytes apart up to 256, and then eight to each doubling. */
enum { PACKED_CLASSES = 87 };

ALWAYS_INLINE unsigned size_class_of(size_t slot_bytes)
{
    size_t last = max_u64(slot_bytes, MIN_SLOT) - 1;
    unsigned shift = log2_floor(last | 128) - 3;
    return (shift - 4) * 8 + (unsigned)(last >> shift);
}

static inline uint32_t size_class_bytes(unsigned size_class)
{
    return size_class < 16 ? (size_class + 1) * 16 : (size_class % 8 + 9) << ((uint8_t)size_class / 8 + 3) % 32;
}
