/* Freeing: the fast path for a sound packed block, and the diagnosis of every other pointer. */
#include "agent/heap/heap.h"

#include <sys/single_threaded.h>

#include "agent/checks/checks.h"
#include "agent/heap/damage.h"
#include "agent/heap/emergency.h"
#include "agent/heap/faults.h"
#include "agent/heap/paged.h"
#include "agent/heap/patterns_x86_64.h"
#include "agent/heap/quarantine.h"
#include "agent/heap/statistics.h"
#include "agent/intercept/operators.h"
#include "agent/intercept/other_allocators.h"
#include "agent/modules.h"
#include "agent/peek_x86_64.h"
#include "agent/production/sampling.h"
#include "agent/ranges/ranges.h"
#include "agent/stacks/depot.h"
#include "agent/threads.h"

ALWAYS_INLINE uint64_t with_state(uint64_t head, unsigned state)
{
    return (head & ~(uint64_t)(SLOT_STATE_MASK | SLOT_EXCUSED | SLOT_WATCHED)) | state;
}

ALWAYS_INLINE void note_freer(Slot *slot, const Stack *stack)
{
    uint64_t history = atomic_load_explicit(&slot->history, memory_order_relaxed);
    atomic_store_explicit(&slot->history,
                          history | (uint64_t)self.number << HISTORY_FREER_SHIFT |
                              (uint64_t)stack->id << HISTORY_STACK_SHIFT,
                          memory_order_relaxed);
}

/* Of two threads that free one block at once, only one may succeed. */
ALWAYS_INLINE bool try_claim(Slot *slot, uint64_t head)
{
    if (!__libc_single_threaded)
        return atomic_compare_exchange_strong(&slot->head, &head, with_state(head, SLOT_BUSY));
    atomic_store_explicit(&slot->head, with_state(head, SLOT_BUSY), memory_order_relaxed);
    return true;
}

static void report_bad_free(const Block *block, Kind kind, Address address, const Stack *stack)
{
    Report report = is_poison(address) ? poison_report(address, ACCESS_FREE, NULL) : block_report(block, kind, address);
    report.incident.access = ACCESS_FREE;
    report.access = stack;
    if (!block && !is_poison(address))
        report.incident.area = heap_owns((void *)address)  ? AREA_HEAP
                               : modules_contain(address)  ? AREA_STATIC
                               : threads_on_stack(address) ? AREA_STACK
                                                           : AREA_UNKNOWN;
    report_error(&report);
}

static void check_family(const Block *block, Family family, size_t declared_size, const Stack *stack)
{
    bool same_family = block_family(block) == family;
    if (same_family && (declared_size == ANY_SIZE || declared_size == block->size))
        return;
    /* What looks like malloc or free may be some module's own operator new or delete. */
    const Stack *allocated = depot_get(slot_stack(block->head));
    if (!same_family && ((block_family(block) == FAMILY_MALLOC && operators_may_hide_in(allocated)) ||
                         (family == FAMILY_MALLOC && operators_may_hide_in(stack))))
        return;
    Report report = block_report(block, KIND_MISMATCHED_FREE, block->start);
    report.incident.access = ACCESS_FREE;
    report.incident.released_as = family;
    report.incident.declared_size = same_family ? declared_size : 0;
    report.access = stack;
    report_error(&report);
}

/* new[] of a class with a destructor returns the address after a count of the elements. */
static bool follows_array_count(const Block *block, Address address, Family family)
{
    size_t offset = address - block->start, count = peek(address - sizeof count);
    return block_family(block) == FAMILY_NEW_ARRAY && family != FAMILY_NEW_ARRAY && offset >= sizeof count &&
           offset < block->size && is_power_of_two(offset) && count > 0 && (block->size - offset) % count == 0 &&
           (block->size - offset) / count % (offset > sizeof count ? offset : 1) == 0;
}

bool heap_vet(void *pointer, Family family, size_t declared_size, const Stack *stack, Block *block)
{
    Address address = (Address)pointer;
    bool found = block_nearest(address, block), live = found && block_is(block, SLOT_LIVE);
    if (live && (address == block->start || follows_array_count(block, address, family))) {
        check_family(block, family, declared_size, stack);
        return true;
    }
    report_bad_free(found ? block : NULL, found && address == block->start ? KIND_DOUBLE_FREE : KIND_INVALID_FREE,
                    address, stack);
    return false;
}

static bool canaries_intact(const Block *block)
{
    Range front = block_front_canary(block), tail = block_tail_canary(block);
    uint64_t word;
    bool readable = !block->extent || ((front.start == front.end || peek_word(front.start, &word)) &&
                                       (tail.start == tail.end || peek_is_readable(tail.start)));
    return readable && canary_intact(front.start, front.end) && canary_intact(tail.start, tail.end);
}

bool heap_claim(Block *block, const Stack *stack)
{
    if (!canaries_intact(block))
        damage_check(block, NOTICED_AT_FREE, stack);
    for (;;) {
        *block = block_in_span(block->zone, block->span, block->index);
        if (!block_is(block, SLOT_LIVE)) {
            report_bad_free(block, KIND_DOUBLE_FREE, block->start, stack);
            return false;
        }
        if (try_claim(block->slot, block->head))
            return true;
    }
}

void heap_retire(Block *block, const Stack *stack)
{
    if (block->head & SLOT_WATCHED) {
        checks_block_ends((Range){block->start, block_end(block)}, stack);
        modules_forget((void *)block->start);
    }
    if (block->head & SLOT_HOST)
        pools_remove((Range){block->start, block_end(block)});
    if (agent.options.production && block->extent && block->extent->guarded)
        sampling_release(block);
    if (block->head & SLOT_COUNTED)
        statistics_count_free(block);
    CLEANUP(cache_leave) Cache *cache = cache_enter();
    note_freer(block->slot, stack);
    if (!cache) /* it stays busy for ever */
        return;
    cache->live_bytes -= (int64_t)block->size;
    uint32_t slot_size = (uint32_t)(block->area.end - block->area.start);
    if (block->extent)
        paged_retire(block);
    else
        pattern_fill(block->area.start, slot_size, block->start | POISON_BITS);
    atomic_store_explicit(&block->slot->head, with_state(block->head, SLOT_FREED), memory_order_release);
    if (block->extent)
        quarantine_add_paged(block);
    else
        quarantine_add_packed(
            cache, ref_make(block->area.start - packed_zone.base, block->index, size_class_of(slot_size)), slot_size);
}

static NOINLINE void release_slowly(void *pointer, Family family, size_t declared_size, const Stack *stack)
{
    size_t size;
    Block block;
    if (!heap_owns(pointer) && (emergency_owns(pointer, &size) || other_allocator_free(pointer)))
        return;
    if (heap_vet(pointer, family, declared_size, stack, &block) && heap_claim(&block, stack))
        heap_retire(&block, stack);
}

ALWAYS_INLINE bool release_quickly(Address address, Family family, size_t declared_size, const Stack *stack)
{
    Cache *cache = self.cache;
    Address offset = address - packed_zone.base, start = address - FRONT_CANARY;
    if (unlikely(!cache || offset >= zone_size(&packed_zone)))
        return false;
    const Span *span = &packed_zone.spans[offset >> SPAN_SHIFT];
    uint32_t within = offset % SPAN_BYTES - BLOCK_ALIGNMENT, slot_size = span->slot_size;
    size_t index = span_slot_index(span, within);
    if (unlikely(index >= span->slot_count || index * slot_size != within))
        return false;
    SlotRef ref = ref_make(offset - FRONT_CANARY, index, span->size_class);
    Slot *slot = &span->slots->slots[index];
    uint64_t head = atomic_load_explicit(&slot->head, memory_order_relaxed);
    size_t size = slot_size - FRONT_CANARY - slot_slack(head);
    if (unlikely((uint16_t)(head & ~(uint64_t)SLOT_RESIZED) != (SLOT_LIVE | family_flags(family)) ||
                 (declared_size != ANY_SIZE && declared_size != size) ||
                 !slot_canaries_intact(start, slot_size, slot_slack(head)) || !try_claim(slot, head)))
        return false;

    HOLD_POINTER(address);
    cache_take_own();
    note_freer(slot, stack);
    pattern_fill(start, slot_size, address | POISON_BITS);
    atomic_store_explicit(&slot->head, head | SLOT_FREED, memory_order_release);
    cache->live_bytes -= (int64_t)size;
    quarantine_add_packed(cache, ref, slot_size);
    cache_return_own(cache);
    return true;
}

void heap_release(void *pointer, Family family, size_t declared_size, Stack *stack)
{
    if (unlikely(!release_quickly((Address)pointer, family, declared_size, stack)))
        release_slowly(pointer, family, declared_size, stack);
}
