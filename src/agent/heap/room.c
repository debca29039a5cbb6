#include "agent/heap/room.h"

#include "agent/agent.h"
#include "agent/heap/block.h"
#include "agent/heap/faults.h"
#include "agent/heap/heap.h"

size_t heap_room_slowly(Address address)
{
    Block block;
    if (block_at(address, &block))
        return block_is(&block, SLOT_LIVE) && address - block.start < block.size ? block_end(&block) - address : 0;
    /* Between the paged zone's runs the program may have mapped something. */
    return is_poison(address) || (address < paged_zone.base && heap_owns((void *)address)) ? 0 : UNLIMITED_ROOM;
}

bool heap_owns(const void *pointer)
{
    Address address = (Address)pointer;
    const Zone *zone = address < paged_zone.base ? &packed_zone : &paged_zone;
    return address - zone->base < zone_size(zone) &&
           zone->spans[(address - zone->base) >> SPAN_SHIFT].kind != SPAN_FOREIGN;
}

/* The call goes ahead, and what it damages must not be reported again. */
static void excuse(Address start, size_t length, Access access)
{
    self.excused_start = start;
    self.excused_end = start + max_u64(min_u64(length, ZONE_LIMIT), PAGE_BYTES);
    Block block;
    for (Address at = start;
         access == ACCESS_WRITE && at - start < length && block_at(at, &block) && at < block.area.end;
         at = block.area.end)
        block.slot->head |= SLOT_EXCUSED;
}

static Report describe_range(Address start, size_t length, size_t room, Access access)
{
    Block block, next;
    if (!(room > 0 ? block_at(start, &block) : block_nearest(start, &block)))
        return block_access_report(NULL, start, access, NOTICED_IN_CALL);
    /* A range that begins inside no block, or inside a freed one, and ends in a live one was meant for that one. */
    bool ends_in_next = length > 0 && block_at(start + length - 1, &next) && next.start > start &&
                        block_is(&next, SLOT_LIVE) && start + length - 1 - next.start < next.size &&
                        start != block.start;
    if (ends_in_next && room == 0 && !(block_is(&block, SLOT_LIVE) && start == block_end(&block)) &&
        !(start - block.start < block.size && next.start - start > 4UL * BLOCK_ALIGNMENT))
        block = next;
    Report report = block_access_report(&block, start + room, access, NOTICED_IN_CALL);
    if (ends_in_next && next.slot != block.slot && report.incident.kind == KIND_HEAP_OVERFLOW)
        report_add_neighbour(&report, &next);
    return report;
}

void heap_report_range(const void *pointer, size_t length, size_t room, Access access)
{
    Address start = (Address)pointer;
    if (is_poison(start)) {
        Report report = poison_report(start, access, NULL);
        report_error(&report);
        return;
    }
    Report report = describe_range(start, length, room, access);
    report.incident.length = length;
    report_error(&report);
    excuse(start, length, access);
}
