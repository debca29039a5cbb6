#include "agent/heap/cache.h"

#include "agent/heap/heap.h"
#include "agent/heap/quarantine.h"
#include "agent/heap/statistics.h"
#include "agent/leaks/snapshots.h"
#include "agent/threads.h"

enum { MAX_BIN = 192, MAX_REFILL = 64, GROWTH_CHECKS = 256, BATCHES_BETWEEN_LOOKS = 64 };

static Cache *spare_caches;
static Cache *_Atomic all_caches;

static size_t cache_count;

Batch *cache_new_batch(void)
{
    Batch *batch = region_take(REGION_BATCHES, sizeof(Batch));
    directory.batches.items = region_base(REGION_BATCHES);
    directory.batches.count += batch != NULL;
    return batch;
}

/* The more threads there are, the less each may hoard. A bin of no capacity still has room for the slot being taken. */
static uint16_t capacity_of(unsigned size_class)
{
    size_t bytes = cache_count < 8 ? 64 * KIB : cache_count < 96 ? 8 * KIB : 2 * KIB;
    return (uint16_t)min_u64(MAX_BIN, bytes / size_class_bytes(size_class) & ~1UL);
}

static Cache *create_cache(void)
{
    size_t refs = PREFETCH_AHEAD;
    for (unsigned i = 0; i < PACKED_CLASSES; i++)
        refs += capacity_of(i) + 1;
    Batch *batch = cache_new_batch();
    Cache *cache = batch ? region_take(REGION_CACHES, align_up(sizeof(Cache) + refs * sizeof(SlotRef), 128)) : NULL;
    if (!cache)
        return NULL;
    SlotRef *storage = cache->storage + PREFETCH_AHEAD;
    for (unsigned i = 0; i < PACKED_CLASSES; storage += capacity_of(i++) + 1)
        cache->bins[i] = (Bin){.refs = storage, .capacity = capacity_of(i), .slot_size = size_class_bytes(i)};
    cache->batch = batch;
    cache->next = all_caches;
    all_caches = cache;
    cache_count++;
    return cache;
}

static Cache *take_spare(void)
{
    HOLD_LOCK(LOCK_CACHES);
    Cache *cache = spare_caches;
    if (!cache)
        return create_cache();
    spare_caches = cache->next_spare;
    return cache;
}

/* A thread keeps the first cache it gets. One that has ended, or is in a handler that interrupted the allocator,
 * borrows one for the call. */
Cache *cache_enter_slowly(void)
{
    if (self.locks_held)
        return NULL;
    agent_prepare();
    threads_register();
    Cache *cache = take_spare();
    if (cache && !self.own_cache && !self.exited) {
        self.own_cache = cache;
        self.habits = cache->habits;
    }
    return cache;
}

void cache_leave_slowly(Cache *cache)
{
    HOLD_LOCK(LOCK_CACHES);
    cache->next_spare = spare_caches;
    spare_caches = cache;
}

/* The heap cannot grow far without a refill or a slow allocation. The sum over all threads is taken only when this one
 * has grown by a small part of a step. */
static void watch_growth(Cache *cache)
{
    bool due = cache->live_bytes - cache->lowest_bytes >= (int64_t)(agent.options.snapshot_growth / GROWTH_CHECKS);
    if (due || cache->live_bytes < cache->lowest_bytes)
        cache->lowest_bytes = cache->live_bytes;
    if (due)
        snapshots_watch_growth();
}

void cache_count_block(Cache *cache, void *block, int64_t bytes)
{
    cache->live_bytes += bytes;
    if (agent.options.stats)
        statistics_count_allocation(block);
    if (agent.options.snapshot_growth)
        watch_growth(cache);
}

bool cache_refill(Cache *cache, unsigned size_class)
{
    if (agent.options.snapshot_growth)
        watch_growth(cache);
    Bin *bin = &cache->bins[size_class];
    bin->count = (uint16_t)class_take(size_class, bin->refs, min_u64(max_u64(bin->capacity / 2, 1), MAX_REFILL));
    return bin->count > 0;
}

static void flush(Bin *bin, uint16_t count)
{
    bin->count -= count;
    if (count > 0)
        class_give(bin->refs + bin->count, count);
}

/* A few slots of a size that is no longer asked for can keep as many spans from other sizes. */
static void flush_idle_bins(Cache *cache)
{
    for (unsigned i = 0; i < PACKED_CLASSES; i++) {
        if (cache->bins[i].count == cache->earlier_counts[i])
            flush(&cache->bins[i], cache->bins[i].count);
        cache->earlier_counts[i] = cache->bins[i].count;
    }
}

void cache_recycle(Cache *cache, const Batch *batch)
{
    if (++cache->recycled_batches % BATCHES_BETWEEN_LOOKS == 0)
        flush_idle_bins(cache);
    for (const SlotRef *ref = batch->refs, *end = ref + batch->count; ref < end; ref++) {
        Bin *bin = &cache->bins[ref_class(*ref)];
        bin->refs[bin->count++] = *ref;
        if (unlikely(bin->count > bin->capacity))
            flush(bin, bin->capacity / 2 + 1);
    }
}

void cache_drain(Cache *cache)
{
    if (cache->batch->count > 0)
        quarantine_submit(cache);
    for (unsigned i = 0; i < PACKED_CLASSES; i++)
        flush(&cache->bins[i], cache->bins[i].count);
}

Cache *cache_list(void)
{
    return all_caches;
}

void heap_thread_exit(void)
{
    Cache *cache = self.cache;
    self.exited = true;
    cache_take_own();
    self.own_cache = NULL;
    self.habits = NULL;
    if (!cache)
        return;
    sampler_publish(&cache->sampler);
    cache_drain(cache);
    cache_leave_slowly(cache);
}
