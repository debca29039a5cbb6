/* The check of the whole heap, at exit and at a crash. Other threads keep running, so what looks damaged may only be
 * changing hands. */
#include "agent/heap/heap.h"

#include "agent/agent.h"
#include "agent/heap/damage.h"
#include "agent/heap/patterns_x86_64.h"
#include "agent/lock.h"
#include "agent/signals/signals.h"

/* With the quarantine locked a slot changes state at most three more times, so one look in this many is undisturbed. */
enum { CONFIRMING_LOOKS = 4 };

static bool confirm(const Block *suspect, Noticed noticed, Report *report)
{
    HOLD_LOCK(LOCK_QUARANTINE);
    Block block;
    for (int look = 0; look < CONFIRMING_LOOKS; look++)
        if (!block_at(suspect->area.start, &block) || block.slot != suspect->slot ||
            (block.head ^ suspect->head) & ~(uint64_t)SLOT_WATCHED || block.size != suspect->size ||
            !block_is_damaged(&block))
            return false;
    if (slot_state(block.slot->head) != slot_state(block.head))
        return false;
    *report = damage_report(&block, noticed);
    return true;
}

/* A quick yes for most packed slots. The program may have protected the pages of an aligned block. */
static bool plainly_sound(const Slot *slot, Address start, size_t size)
{
    uint64_t head = atomic_load_explicit(&slot->head, memory_order_acquire);
    if (slot_state(head) == SLOT_FREED)
        return slot_poison_intact(start, size, head);
    return slot_state(head) != SLOT_LIVE ||
           (!(head & SLOT_ALIGNMENT_MASK) && slot_slack(head) - 1 < size - FRONT_CANARY &&
            slot_canaries_intact(start, size, slot_slack(head)));
}

static bool sweep_span(Zone *zone, uint32_t index, Noticed noticed, const ucontext_t *context)
{
    Span span = zone->spans[index];
    size_t count = span_own_slots(&span, index);
    if (zone == &packed_zone && count * span.slot_size > SPAN_BYTES - FIRST_PACKED_SLOT) /* it is being recut */
        return false;
    Address start = zone_span_address(zone, index) + FIRST_PACKED_SLOT;
    for (uint32_t i = 0; i < count; i++, start += span.slot_size) {
        if (zone == &packed_zone &&
            (span.slot_size < MIN_SLOT || plainly_sound(&span.slots->slots[i], start, span.slot_size)))
            continue;
        Block block = block_in_slots(zone, index, &span, span.slots, i);
        Report report;
        if (!block_is_damaged(&block) || !confirm(&block, noticed, &report))
            continue;
        report.context = context;
        if (report_finding(&report))
            return true;
    }
    return false;
}

bool heap_sweep(Noticed noticed, const ucontext_t *context)
{
    if (self.locks_held || !packed_zone.base)
        return false;
    uint64_t mask = masks_enter_agent();
    bool fatal = false;
    Zone *zones[] = {&packed_zone, &paged_zone};
    for (size_t i = 0; i < COUNT_OF(zones); i++)
        for (uint32_t span = 1; !fatal && span < zone_size(zones[i]) >> SPAN_SHIFT; span++)
            fatal = sweep_span(zones[i], span, noticed, context);
    masks_leave_agent(mask);
    return fatal;
}

/* A crash is often the end of a story that began with an overflow. */
void heap_before_crash(const ucontext_t *context)
{
    heap_publish_counts();
    heap_sweep(NOTICED_AT_CRASH, context);
}
