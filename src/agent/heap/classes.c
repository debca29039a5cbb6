#include "agent/heap/classes.h"

#include <string.h>

#include "agent/heap/damage.h"
#include "agent/heap/guards.h"
#include "agent/heap/patterns_x86_64.h"
#include "agent/heap/slot_tables.h"

/* Programs drop their data and build it again, and getting pages back from the kernel is slow. */
enum { KEPT_EMPTY_SPANS = 40 * MIB / SPAN_BYTES };

typedef struct {
    _Alignas(64) uint32_t partial; /* spans with some slots available */
    uint32_t empty;                /* packed spans with all of them available, which any class may take over */
} SizeClass;

static SizeClass classes[ALL_CLASSES];
static _Atomic size_t empty_spans;

static Zone *zone_of(unsigned size_class)
{
    return size_class < PACKED_CLASSES ? &packed_zone : &paged_zone;
}

static size_t first_slot_offset(unsigned size_class)
{
    return size_class < PACKED_CLASSES ? FIRST_PACKED_SLOT : PAGE_BYTES;
}

/* Checks the poison for the last time, and leaves the span as if it had never been used. */
static void clear_span(uint32_t index)
{
    Span *span = &packed_zone.spans[index];
    Slot *slots = span->slots->slots;
    Address start = zone_span_address(&packed_zone, index) + FIRST_PACKED_SLOT;
    for (uint32_t i = 0; i < span->slot_count; i++, start += span->slot_size) {
        uint64_t head = atomic_load_explicit(&slots[i].head, memory_order_relaxed);
        if (slot_state(head) == SLOT_FREED && !slot_poison_intact(start, span->slot_size, head)) {
            Block block = block_in_span(&packed_zone, index, i);
            damage_check(&block, NOTICED_AT_REUSE, NULL);
        }
        atomic_store_explicit(&slots[i].head, 0, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
        if (head)
            pattern_fill(start, span->slot_size, 0);
    }
    span->slot_count = 0;
    slot_table_give(span->size_class, span->slots);
}

static uint32_t pop_empty(unsigned size_class)
{
    uint32_t index = classes[size_class].empty;
    if (index) {
        span_list_remove(&packed_zone, &classes[size_class].empty, index);
        empty_spans--;
    }
    return index;
}

/* An empty span of any class, cleared, or 0. */
static uint32_t reclaim_span(void)
{
    for (unsigned size_class = PACKED_CLASSES; empty_spans > 0 && size_class-- > 0;) {
        if (!__atomic_load_n(&classes[size_class].empty, __ATOMIC_RELAXED))
            continue;
        lock_acquire(LOCK_FIRST_CLASS + size_class);
        uint32_t index = pop_empty(size_class);
        lock_release(LOCK_FIRST_CLASS + size_class);
        if (index) {
            clear_span(index);
            return index;
        }
    }
    return 0;
}

static uint32_t new_paged_span(void)
{
    uint32_t index = zone_take(&paged_zone, 1);
    if (!index || guards_close(zone_span_address(&paged_zone, index), SPAN_BYTES))
        return index;
    zone_give(&paged_zone, index, 1);
    return 0;
}

static uint32_t new_span(unsigned size_class)
{
    bool packed = size_class < PACKED_CLASSES;
    uint32_t index = packed ? reclaim_span() : new_paged_span();
    if (packed && !index)
        index = zone_take(&packed_zone, 1);
    if (!index)
        return 0;

    uint32_t slot_size = packed ? size_class_bytes(size_class) : (size_class - PACKED_CLASSES + 1) * PAGE_BYTES;
    uint16_t count = (uint16_t)((SPAN_BYTES - first_slot_offset(size_class)) / slot_size);
    Span *span = &zone_of(size_class)->spans[index];
    SpanSlots *slots = packed ? slot_table_take(size_class) : span->slots;
    if (!slots) {
        zone_give(&packed_zone, index, 1);
        return 0;
    }
    uint64_t *available = slots->available;
    memset(available, 0xff, count / 64 * sizeof *available);
    available[count / 64] = (1UL << count % 64) - 1;
    *span = (Span){slots,
                   .slot_size = slot_size,
                   .reciprocal = span_reciprocal(slot_size),
                   .available = count,
                   .kind = packed ? SPAN_PACKED : SPAN_PAGED,
                   .size_class = (uint8_t)size_class};
    __atomic_store_n(&span->slot_count, count, __ATOMIC_RELEASE);
    return index;
}

static size_t take_from(unsigned size_class, uint32_t index, SlotRef *refs, size_t wanted)
{
    Zone *zone = zone_of(size_class);
    Span *span = &zone->spans[index];
    size_t count = min_u64(wanted, span->available);
    uint64_t *word = span->slots->available, first = ((uint64_t)index << SPAN_SHIFT) + first_slot_offset(size_class);
    for (size_t left = count, base = 0; left > 0; word++, base += 64) {
        uint64_t bits = *word;
        for (; bits && left > 0; bits &= bits - 1) {
            size_t slot = base + (size_t)__builtin_ctzll(bits);
            refs[--left] = ref_make(first + slot * span->slot_size, slot, size_class);
        }
        *word = bits;
    }
    span->available -= (uint16_t)count;
    if (span->available == 0)
        span_list_remove(zone, &classes[size_class].partial, index);
    return count;
}

/* Adds `fresh`, unless it is 0, before taking. */
static size_t take_locked(unsigned size_class, uint32_t fresh, SlotRef *refs, size_t wanted)
{
    HOLD_LOCK(LOCK_FIRST_CLASS + size_class);
    SizeClass *stock = &classes[size_class];
    if (!fresh && !stock->partial)
        fresh = pop_empty(size_class);
    if (fresh)
        span_list_push(zone_of(size_class), &stock->partial, fresh);
    return stock->partial ? take_from(size_class, stock->partial, refs, wanted) : 0;
}

size_t class_take(unsigned size_class, SlotRef *refs, size_t wanted)
{
    size_t count = take_locked(size_class, 0, refs, wanted);
    return count ? count : take_locked(size_class, new_span(size_class), refs, wanted);
}

void class_give(const SlotRef *refs, size_t count)
{
    unsigned size_class = ref_class(refs[0]);
    Zone *zone = zone_of(size_class);
    SizeClass *stock = &classes[size_class];
    lock_acquire(LOCK_FIRST_CLASS + size_class);
    for (size_t i = 0; i < count; i++) {
        uint32_t index = ref_span(refs[i]), slot = ref_index(refs[i]);
        Span *span = &zone->spans[index];
        span->slots->available[slot / 64] |= 1UL << slot % 64;
        if (span->available++ == 0)
            span_list_push(zone, &stock->partial, index);
        if (span->available == span->slot_count && zone == &packed_zone) {
            span_list_remove(zone, &stock->partial, index);
            span_list_push(zone, &stock->empty, index);
            empty_spans++;
        }
    }
    lock_release(LOCK_FIRST_CLASS + size_class);
    if (empty_spans > KEPT_EMPTY_SPANS && zone == &packed_zone)
        classes_trim(KEPT_EMPTY_SPANS);
}

bool classes_trim(size_t keep)
{
    bool trimmed = false;
    for (uint32_t index; empty_spans > keep && (index = reclaim_span()); trimmed = true)
        zone_give(&packed_zone, index, 1);
    return trimmed;
}
