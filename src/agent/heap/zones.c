#include "agent/heap/zones.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/agent.h"
#include "agent/lock.h"
#include "base/system.h"

/* A zone grows by huge pages. A small process is spared their cost. */
enum { GROWTH_SPANS = HUGE_PAGE_BYTES / SPAN_BYTES, HUGE_PAGES_FROM = 4 * MIB, RUN_LISTS = 24, MAX_COLLISIONS = 64 };

Zone packed_zone, paged_zone;
const Extent **page_extents;

/* By the logarithm of the length. Only the first and last span of a free run know its bounds. */
static uint32_t free_runs[2][RUN_LISTS];

void zones_init(void)
{
    packed_zone = (Zone){.base = (Address)region_base(REGION_PACKED), .spans = region_base(REGION_PACKED_SPANS)};
    paged_zone =
        (Zone){.base = (Address)region_base(REGION_PAGED), .spans = region_base(REGION_PAGED_SPANS), .paged = true};
    page_extents = region_base(REGION_PAGE_EXTENTS);
    directory.zones[0] = &packed_zone;
    directory.zones[1] = &paged_zone;
}

void span_list_push(Zone *zone, uint32_t *list, uint32_t index)
{
    zone->spans[index].previous = 0;
    zone->spans[index].next = *list;
    if (*list)
        zone->spans[*list].previous = index;
    *list = index;
}

void span_list_remove(Zone *zone, uint32_t *list, uint32_t index)
{
    const Span *span = &zone->spans[index];
    *(span->previous ? &zone->spans[span->previous].next : list) = span->next;
    if (span->next)
        zone->spans[span->next].previous = span->previous;
}

static uint32_t *list_for(const Zone *zone, size_t length)
{
    return &free_runs[zone->paged][log2_floor(length)];
}

static void list_run(Zone *zone, uint32_t first, size_t length)
{
    zone->spans[first].run_length = (uint32_t)length;
    zone->spans[first + length - 1].run_first = first;
    span_list_push(zone, list_for(zone, length), first);
}

static size_t unlist_run(Zone *zone, uint32_t first)
{
    size_t length = zone->spans[first].run_length;
    span_list_remove(zone, list_for(zone, length), first);
    return length;
}

static SpanSlots *paged_slots_of(size_t span)
{
    return (SpanSlots *)((char *)region_base(REGION_PAGED_SLOTS) + span * PAGE_BYTES);
}

static void mark(Zone *zone, uint32_t first, size_t count, SpanKind kind)
{
    for (size_t i = first; i < first + count; i++)
        zone->spans[i] = (Span){zone->paged ? paged_slots_of(i) : zone->spans[i].slots, .kind = kind};
}

static void add_free_run(Zone *zone, uint32_t first, size_t count)
{
    mark(zone, first, count, SPAN_FREE);
    size_t end = first + count;
    if (end < zone_size(zone) >> SPAN_SHIFT && zone->spans[end].kind == SPAN_FREE)
        end += unlist_run(zone, (uint32_t)end);
    if (zone->spans[first - 1].kind == SPAN_FREE) {
        first = zone->spans[first - 1].run_first;
        unlist_run(zone, first);
    }
    list_run(zone, first, end - first);
}

static int map_spans(const Zone *zone, size_t first, size_t count)
{
    if (zone->paged) {
        size_t end = first + count;
        bool has_tables = region_reach(REGION_PAGED_SLOTS, end * PAGE_BYTES) &&
                          region_reach(REGION_PAGE_EXTENTS, end * (SPAN_BYTES / PAGE_BYTES) * sizeof(Extent *));
        return has_tables ? 0 : -ENOMEM;
    }
    Address start = zone_span_address(zone, first);
    int result = memory_map_at(start, count * SPAN_BYTES);
    if (result == 0 && first * SPAN_BYTES >= HUGE_PAGES_FROM)
        SYSTEM_CALL(SYS_madvise, start, count * SPAN_BYTES, MADV_HUGEPAGE);
    return result;
}

/* Where the program has mapped something of its own, the zone leaves a gap of foreign spans. */
static bool grow(Zone *zone, size_t wanted)
{
    size_t first = zone_size(zone) >> SPAN_SHIFT, count = align_up(wanted + (first == 0), GROWTH_SPANS);
    for (unsigned collisions = 0; collisions < MAX_COLLISIONS; collisions++) {
        RegionId table = zone == &packed_zone ? REGION_PACKED_SPANS : REGION_PAGED_SPANS;
        if (first + count > ZONE_LIMIT >> SPAN_SHIFT || !region_reach(table, (first + count) * sizeof(Span)))
            return false;
        int result = map_spans(zone, first, count);
        if (result == 0) {
            add_free_run(zone, (uint32_t)max_u64(first, 1), count - (first == 0));
            atomic_store_explicit(&zone->size, (first + count) << SPAN_SHIFT, memory_order_release);
            return true;
        }
        if (result != -EEXIST)
            return false;
        first += count << min_u64(collisions, 12);
    }
    return false;
}

static uint32_t find_run(const Zone *zone, size_t count)
{
    for (size_t length = count; length < 1 << RUN_LISTS; length *= 2)
        for (uint32_t first = *list_for(zone, length); first; first = zone->spans[first].next)
            if (zone->spans[first].run_length >= count)
                return first;
    return 0;
}

static uint32_t take_run(Zone *zone, size_t count)
{
    HOLD_LOCK(LOCK_ZONES);
    uint32_t first = find_run(zone, count);
    if (!first && grow(zone, count))
        first = find_run(zone, count);
    if (!first)
        return 0;
    size_t length = unlist_run(zone, first);
    mark(zone, first, count, SPAN_FOREIGN);
    if (length > count)
        list_run(zone, first + (uint32_t)count, length - count);
    return first;
}

static void give_run(Zone *zone, uint32_t first, size_t count)
{
    HOLD_LOCK(LOCK_ZONES);
    add_free_run(zone, first, count);
}

uint32_t zone_take(Zone *zone, size_t count)
{
    for (unsigned collisions = 0; collisions < MAX_COLLISIONS; collisions++) {
        uint32_t first = take_run(zone, count);
        int result = first && zone->paged ? memory_map_at(zone_span_address(zone, first), count * SPAN_BYTES) : 0;
        if (result == 0)
            return first;
        if (result != -EEXIST) { /* or else the run stays foreign */
            give_run(zone, first, count);
            break;
        }
    }
    return 0;
}

void zone_give(Zone *zone, uint32_t first, size_t count)
{
    Address start = zone_span_address(zone, first);
    if (zone->paged) {
        /* This also undoes guards, and whatever the program did to its block with mprotect or mlock. */
        if (SYSTEM_CALL(SYS_munmap, start, count * SPAN_BYTES) < 0)
            return;
        memset(paged_slots_of(first), 0, PAGE_BYTES);
    } else { /* the caller has cleared it, so a failure does no harm */
        SYSTEM_CALL(SYS_madvise, start, count * SPAN_BYTES, MADV_DONTNEED);
    }
    give_run(zone, first, count);
}

void zones_resident(uint64_t *blocks, uint64_t *tables)
{
    *blocks = 0;
    *tables = regions_resident();
    for (size_t i = 0; i < COUNT_OF(directory.zones); i++)
        *blocks += memory_resident(directory.zones[i]->base, zone_size(directory.zones[i]));
}
