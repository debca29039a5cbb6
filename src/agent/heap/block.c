#include "agent/heap/block.h"

#include "agent/heap/sites.h"
#include "agent/stacks/depot.h"

Block block_in_span(Zone *zone, uint32_t span, uint32_t index)
{
    Span shape = zone->spans[span];
    return block_in_slots(zone, span, &shape, shape.slots, index);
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
    if (span.kind == SPAN_LARGE)
        span = zone->spans[index];
    *block = block_in_slots(zone, (uint32_t)index, &span, span.slots, (uint32_t)slot);
    return true;
}

bool block_nearest(Address address, Block *block)
{
    Block here;
    return block_at(address, &here) && block_nearest_to(&here, address, block);
}

static Actor allocator_of(const Block *block)
{
    return (Actor){depot_get(slot_stack(block->head)), block_allocating_thread(block)};
}

static BlockFacts facts_of(const Block *block)
{
    return block_facts(block, site_id_of(allocator_of(block).stack));
}

Report block_report(const Block *block, Kind kind, Address address)
{
    Report report = {.incident = {.kind = kind, .address = address, .has_address = true, .noticed = NOTICED_IN_CALL}};
    if (!block)
        return report;
    report.incident.block = facts_of(block);
    report.actors[ROLE_ALLOCATED] = allocator_of(block);
    if (report.incident.block.freed)
        report.actors[ROLE_FREED] = (Actor){depot_get(block_freeing_stack(block)), block_freeing_thread(block)};
    return report;
}

Report block_access_report(const Block *block, Address address, Access access, Noticed noticed)
{
    Report report = block_report(block, block_access_kind(block, address), address);
    report.incident.access = access;
    report.incident.noticed = noticed;
    report.incident.area = block ? AREA_UNKNOWN : AREA_HEAP;
    return report;
}

void report_add_neighbour(Report *report, const Block *neighbour)
{
    report->incident.neighbour = facts_of(neighbour);
    report->actors[ROLE_NEIGHBOUR] = allocator_of(neighbour);
}
