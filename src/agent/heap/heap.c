/* The heap as a whole, and questions about single blocks. */
#include "agent/heap/heap.h"

#include "agent/heap/emergency.h"
#include "agent/heap/limits.h"
#include "agent/heap/patterns_x86_64.h"
#include "agent/heap/quarantine.h"
#include "agent/heap/room.h"
#include "agent/heap/statistics.h"
#include "agent/intercept/other_allocators.h"

void heap_init(void)
{
    patterns_init();
    zones_init();
    sites_init();
    limits_init();
    quarantine_init();
    if (agent.options.stats)
        statistics_init();
}

void heap_after_fork(void)
{
    for (Cache *cache = cache_list(); cache; cache = cache->next) /* those blocks are the parent's to count */
        cache->sampler.counted_to = cache->sampler.countdown;
    if (agent.options.stats)
        statistics_after_fork();
}

void heap_publish_counts(void)
{
    for (Cache *cache = cache_list(); cache; cache = cache->next)
        sampler_publish(&cache->sampler);
}

static bool live_block_at(const void *pointer, Block *block)
{
    return block_at((Address)pointer, block) && block_is(block, SLOT_LIVE) && block->start == (Address)pointer;
}

size_t heap_usable_size(void *pointer)
{
    size_t size = heap_room(pointer);
    Block block;
    if (size == UNLIMITED_ROOM)
        return emergency_owns(pointer, &size) || other_allocator_size(pointer, &size) ? size : 0;
    if (size == 0 && !live_block_at(pointer, &block))
        heap_report_range(pointer, 0, 0, ACCESS_READ);
    return size;
}

void heap_flag(const void *pointer, uint64_t flag)
{
    Block block;
    if (block_at((Address)pointer, &block) && block_is(&block, SLOT_LIVE) && !(block.head & flag))
        block.slot->head |= flag;
}

HeapTotals heap_totals(void)
{
    int64_t live = 0;
    for (const Cache *cache = cache_list(); cache; cache = cache->next)
        live += __atomic_load_n(&cache->live_bytes, __ATOMIC_RELAXED);
    return (HeapTotals){.live_bytes = live > 0 ? (size_t)live : 0,
                        .mapped_bytes = zone_size(&packed_zone) + zone_size(&paged_zone)};
}

bool heap_trim(void)
{
    return !self.locks_held && classes_trim(0);
}
