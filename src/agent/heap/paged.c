#include "agent/heap/paged.h"

#include <sys/mman.h>

#include "agent/heap/damage.h"
#include "agent/heap/guards.h"
#include "agent/heap/patterns_x86_64.h"
#include "base/system.h"

enum { UNGUARDED_MARGIN = 64, MAX_LISTED_PAGES = 64 * KIB };

/* A server may take a large buffer for each request. Such runs stay mapped after the quarantine, guarded throughout,
 * which spares four system calls, two of which lock the whole address space. */
enum { MAX_SPARE_RUN = GUARDS_LONG_RANGE / SPAN_BYTES, MAX_SPARE_SPANS = 512 };

/* Under LOCK_ZONES. By length; linked like the quarantine. */
static Address spare_runs[MAX_SPARE_RUN + 1];
static size_t spare_spans;
static _Atomic bool has_foreign_protection;

static void fill_range(Range range, uint64_t word)
{
    if (range.end > range.start)
        pattern_fill(range.start, range.end - range.start, word);
}

static void list_pages(const Block *block, const Extent *extent)
{
    const Extent **pages = &page_extents[(block->area.start - paged_zone.base) / PAGE_BYTES];
    for (size_t i = 0, count = min_u64((block->area.end - block->area.start) / PAGE_BYTES, MAX_LISTED_PAGES); i < count;
         i++)
        __atomic_store_n(&pages[i], extent, __ATOMIC_RELEASE);
}

static void *publish(Block *block, const Request *request, Address start)
{
    block->extent->start = block->start = start;
    block->extent->size = block->size = request->size;
    block->extent->open = true;
    Range front = block_front_canary(block), tail = block_tail_canary(block);
    canary_fill(front.start, front.end);
    canary_fill(tail.start, tail.end);
    atomic_store_explicit(&block->slot->history, self.number, memory_order_relaxed);
    atomic_store_explicit(&block->slot->head, live_head(request->flags, request->stack), memory_order_release);
    list_pages(block, block->extent);
    return (void *)start;
}

static void set_area(Block *block, Address start, size_t size, bool guarded)
{
    block->area = (Range){start, start + size};
    block->extent->area_start = start;
    block->extent->area_end = start + size;
    block->extent->guarded = guarded;
}

/* Gives a freed slot a new head, unless it is retired. */
static bool take_over(const Block *block, uint64_t head)
{
    for (uint64_t old = block->slot->head; !(old & SLOT_RETIRED);)
        if (atomic_compare_exchange_weak(&block->slot->head, &old, head))
            return true;
    return false;
}

/* Takes a slot that is not retired, and marks it as busy. */
static bool take_slot(size_t pages, Block *block)
{
    SlotRef ref;
    do {
        if (!class_take(paged_class(pages), &ref, 1))
            return false;
        *block = block_in_span(&paged_zone, ref_span(ref), ref_index(ref));
        if (block->extent->open)
            damage_check(block, NOTICED_AT_REUSE, NULL);
    } while (!take_over(block, SLOT_BUSY));

    Address start = paged_zone.base + ref_offset(ref);
    if (block->extent->open) {
        fill_range(block->area, 0);
        return true;
    }
    bool reserved = guards_reserve();
    if (reserved && guards_open(start, pages * PAGE_BYTES)) {
        set_area(block, start, pages * PAGE_BYTES, true);
        return true;
    }
    if (reserved)
        guards_unreserve();
    block->slot->head = block->head;
    class_give(&ref, 1);
    return false;
}

static bool take_run(size_t bytes, Block *block, Range *run)
{
    uint32_t count = (uint32_t)(align_up(bytes, SPAN_BYTES) / SPAN_BYTES), first = zone_take(&paged_zone, count);
    if (!first)
        return false;
    for (uint32_t i = first; i < first + count; i++)
        paged_zone.spans[i] =
            (Span){paged_zone.spans[i].slots, .kind = SPAN_LARGE, .run_first = first, .run_length = count};
    *block = block_in_span(&paged_zone, first, 0);
    *run = (Range){zone_span_address(&paged_zone, first), zone_span_address(&paged_zone, first + count)};
    return true;
}

static void give_run(const Block *block)
{
    zone_give(&paged_zone, block->span, paged_zone.spans[block->span].run_length);
}

static bool pop_spare_run(size_t length, Block *block)
{
    HOLD_LOCK(LOCK_ZONES);
    if (length > MAX_SPARE_RUN || !spare_runs[length] || !block_at(spare_runs[length], block))
        return false;
    spare_runs[length] = block->extent->next_quarantined;
    spare_spans -= length;
    return true;
}

static bool push_spare_run(const Block *block)
{
    const Extent *extent = block->extent;
    size_t length = paged_zone.spans[block->span].run_length;
    HOLD_LOCK(LOCK_ZONES);
    if (!extent->guarded || extent->open || extent->sealed || agent.options.quarantine == 0 || has_foreign_protection ||
        length > MAX_SPARE_RUN || spare_spans + length > MAX_SPARE_SPANS)
        return false;
    block->extent->next_quarantined = spare_runs[length];
    spare_runs[length] = block->area.start;
    spare_spans += length;
    return true;
}

void paged_drop_spares(void)
{
    Block block;
    for (size_t length = 1; length <= MAX_SPARE_RUN; length++)
        while (pop_spare_run(length, &block))
            if (take_over(&block, SLOT_UNUSED))
                give_run(&block);
}

void paged_note_protection(void)
{
    has_foreign_protection = true;
}

static bool take_spare_run(size_t pages, Block *block)
{
    if (!pop_spare_run(align_up((pages + 2) * PAGE_BYTES, SPAN_BYTES) / SPAN_BYTES, block) ||
        !take_over(block, SLOT_BUSY))
        return false;
    set_area(block, zone_span_address(&paged_zone, block->span) + PAGE_BYTES, pages * PAGE_BYTES, true);
    if (guards_open(block->area.start, pages * PAGE_BYTES))
        return true;
    give_run(block);
    return false;
}

static bool take_guarded_run(size_t pages, size_t alignment, Block *block)
{
    Range run;
    size_t lead = max_u64(alignment, PAGE_BYTES);
    if (!guards_reserve())
        return false;
    if (lead == PAGE_BYTES && take_spare_run(pages, block))
        return true;
    if (take_run(lead + (pages + 1) * PAGE_BYTES, block, &run)) {
        set_area(block, align_up(run.start + PAGE_BYTES, lead), pages * PAGE_BYTES, true);
        if (guards_close(run.start, block->area.start - run.start) &&
            guards_close(block->area.end, run.end - block->area.end))
            return true;
        give_run(block);
    }
    guards_unreserve();
    return false;
}

void *paged_allocate(const Request *request, bool focused)
{
    /* With --focus, a smaller alignment is for the focused blocks only, so that it cannot upset the rest. */
    size_t usual = agent.options.align;
    if (agent.options.focus.count > 0 && !focused)
        usual = max_u64(usual, BLOCK_ALIGNMENT);
    size_t alignment = max_u64(request->alignment, usual), capacity = max_u64(request->size, request->capacity);
    size_t pages = align_up(max_u64(capacity, 1), PAGE_BYTES) / PAGE_BYTES;

    Block block;
    bool small = pages < PAGED_CLASSES && alignment <= PAGE_BYTES;
    if (!(small ? take_slot(pages, &block) : take_guarded_run(pages, alignment, &block)))
        return NULL;
    return publish(&block, request,
                   agent.options.underrun ? block.area.start : align_down(block.area.end - capacity, alignment));
}

void *unguarded_allocate(const Request *request)
{
    Block block;
    Range run;
    size_t alignment = max_u64(request->alignment, UNGUARDED_MARGIN);
    if (!take_run(alignment + max_u64(request->size, request->capacity) + UNGUARDED_MARGIN, &block, &run))
        return NULL;
    set_area(&block, run.start, run.end - run.start, false);
    return publish(&block, request, align_up(run.start + UNGUARDED_MARGIN, alignment));
}

static bool is_large(const Block *block)
{
    return paged_zone.spans[block->span].kind == SPAN_LARGE;
}

void paged_retire(Block *block)
{
    Extent *extent = block->extent;
    size_t bytes = block->area.end - block->area.start;
    list_pages(block, NULL);
    extent->open = false;
    if (is_large(block) && agent.options.quarantine == 0) { /* its run is about to be wiped */
        if (extent->guarded)
            guards_unreserve();
        return;
    }
    /* A program that is to carry on after a use of this block must find what it would have found. */
    extent->sealed = agent.options.production && extent->guarded &&
                     SYSTEM_CALL(SYS_mprotect, block->area.start, bytes, PROT_NONE) == 0;
    if (extent->sealed || (extent->guarded && agent.options.quarantine > 0 && guards_close(block->area.start, bytes))) {
        guards_unreserve();
        return;
    }
    if (is_large(block) && !memory_replace(block->area.start, bytes, PROT_READ | PROT_WRITE))
        SYSTEM_CALL(SYS_mprotect, block->area.start, bytes, PROT_READ | PROT_WRITE);
    extent->open = true;
    fill_range(block_poison(block), block->start | POISON_BITS);
}

/* Makes it like any other revoked slot, unless the program has been let back in. */
static bool unseal(const Block *block)
{
    size_t bytes = block->area.end - block->area.start;
    if (!take_over(block, (block->head & ~(uint64_t)(SLOT_STATE_MASK | SLOT_RETIRED)) | SLOT_BUSY))
        return false;
    bool closed = guards_close(block->area.start, bytes);
    block->slot->head = block->head;
    return closed;
}

void paged_recycle(Block *block)
{
    if (!is_large(block)) {
        if (block->extent->sealed && !unseal(block))
            return;
        SlotRef ref =
            ref_make(block->area.start - paged_zone.base, block->index, paged_zone.spans[block->span].size_class);
        class_give(&ref, 1);
        return;
    }
    if (block->extent->open)
        damage_check(block, NOTICED_AT_REUSE, NULL);
    if (push_spare_run(block) || !take_over(block, SLOT_UNUSED))
        return;
    if (block->extent->open && block->extent->guarded)
        guards_unreserve();
    give_run(block);
}
