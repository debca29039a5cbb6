#include "agent/heap/block.h"

#include "agent/heap/sites.h"
#include "agent/stacks/depot.h"

/* Pages beyond the canary are never touched, so headroom and sparse blocks cost no memory. */
enum { MIN_TAIL_CANARY = 64, MAX_POISON = 128 * KIB };

/* A near miss of a live block is likelier than one of a freed block; a miss by many slots is nobody's. */
enum { FREED_HANDICAP = 64, SLOTS_SEARCHED = 4 };

Block block_in_span(Zone *zone, uint32_t span, uint32_t index)
{
    SpanSlots *slots = zone_slots(zone, span);
    Block block = {.zone = zone, .span = span, .index = index, .slot = &slots->slots[index]};
    block.head = atomic_load_explicit(&block.slot->head, memory_order_acquire);
    block.history = atomic_load_explicit(&block.slot->history, memory_order_relaxed);
    Span shape = zone->spans[span];
    Range range = slot_block(zone, span, &shape, slots, index, block.head);
    block.start = range.start;
    block.size = range.end - range.start;
    block.extent = zone->paged ? &slots->extents[index] : NULL;
    block.area.start = zone->paged ? block.extent->area_start : packed_slot_start(zone, span, &shape, index);
    block.area.end = zone->paged ? block.extent->area_end : block.area.start + shape.slot_size;
    return block;
}

bool block_at(Address address, Block *block)
{
    Zone *zone = address - packed_zone.base < zone_size(&packed_zone) ? &packed_zone : &paged_zone;
    if (address - zone->base >= zone_size(zone))
        return false;
    size_t index = (address - zone->base) >> SPAN_SHIFT, slot;
    Span span = zone->spans[index];
    if (!span_locate(zone, &span, address, &index, &slot))
        return false;
    *block = block_in_span(zone, (uint32_t)index, (uint32_t)slot);
    return true;
}

bool block_beside(const Block *block, int step, Block *beside)
{
    uint32_t index = block->index + (uint32_t)step;
    if (index >= block->zone->spans[block->span].slot_count)
        return false;
    *beside = block_in_span(block->zone, block->span, index);
    return true;
}

static uint64_t distance_to(const Block *block, Address address)
{
    if (block_is(block, SLOT_UNUSED))
        return UINT64_MAX;
    if (address == block->start || (address > block->start && address < block_end(block)))
        return 0;
    if (block_is(block, SLOT_LIVE) &&
        (address == block_end(block) || range_holds(block_front_canary(block), address)) && !block->extent)
        return 0;
    uint64_t distance = address < block->start ? block->start - address : address - block_end(block) + 1;
    return distance + (block_is(block, SLOT_LIVE) ? 0 : FREED_HANDICAP);
}

bool block_nearest(Address address, Block *block)
{
    Block here, candidate;
    if (!block_at(address, &here))
        return false;
    *block = here;
    for (int step = -SLOTS_SEARCHED; step <= SLOTS_SEARCHED; step++)
        if (block_beside(&here, step, &candidate) && distance_to(&candidate, address) < distance_to(block, address))
            *block = candidate;
    return !block_is(block, SLOT_UNUSED);
}

Range block_front_canary(const Block *block)
{
    Address page = block->extent ? align_down(block->start - 1, PAGE_BYTES) : 0;
    return (Range){max_u64(block->area.start, page), block->start};
}

Range block_tail_canary(const Block *block)
{
    Address page = block->extent ? align_up(block_end(block) + MIN_TAIL_CANARY, PAGE_BYTES) : UINT64_MAX;
    return (Range){block_end(block), min_u64(block->area.end, page)};
}

Range block_poison(const Block *block)
{
    if (!block->extent)
        return block->area;
    Address start = align_down(block->start, MIN_SLOT);
    return (Range){start,
                   block->extent->open ? min_u64(align_up(block_end(block), MIN_SLOT), start + MAX_POISON) : start};
}

static Actor allocator_of(const Block *block)
{
    return (Actor){depot_get(slot_stack(block->head)), block->history % (1 << THREAD_NUMBER_BITS)};
}

static BlockFacts facts_of(const Block *block)
{
    return (BlockFacts){.address = block->start,
                        .size = block->size,
                        .site = site_id_of(allocator_of(block).stack),
                        .placement = block->extent && block->extent->guarded ? PLACEMENT_PAGED : PLACEMENT_PACKED,
                        .family = block_family(block),
                        .freed = !block_is(block, SLOT_LIVE)};
}

Report block_report(const Block *block, Kind kind, Address address)
{
    Report report = {.incident = {.kind = kind, .address = address, .has_address = true, .noticed = NOTICED_IN_CALL}};
    if (!block)
        return report;
    report.incident.block = facts_of(block);
    report.allocated = allocator_of(block);
    if (report.incident.block.freed)
        report.freed = (Actor){depot_get((StackId)(block->history >> HISTORY_STACK_SHIFT)),
                               (block->history >> HISTORY_FREER_SHIFT) % (1 << THREAD_NUMBER_BITS)};
    return report;
}

Report block_access_report(const Block *block, Address address, Access access, Noticed noticed)
{
    Kind kind = !block                        ? KIND_INVALID_ACCESS
                : !block_is(block, SLOT_LIVE) ? KIND_USE_AFTER_FREE
                : address < block->start      ? KIND_HEAP_UNDERFLOW
                                              : KIND_HEAP_OVERFLOW;
    Report report = block_report(block, kind, address);
    report.incident.access = access;
    report.incident.noticed = noticed;
    report.incident.area = block ? AREA_UNKNOWN : AREA_HEAP;
    return report;
}

void report_add_neighbour(Report *report, const Block *neighbour)
{
    report->incident.neighbour = facts_of(neighbour);
    report->neighbour = allocator_of(neighbour);
}
