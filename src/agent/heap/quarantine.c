#include "agent/heap/quarantine.h"

#include "agent/heap/paged.h"
#include "base/system.h"

/* A revoked block holds only page tables, so it is charged a small part of its address space. */
enum { MAX_BATCH_BYTES = 64 * KIB, REVOKED_DISCOUNT = 32 };

uint32_t quarantine_batch_bytes;

static struct {
    _Alignas(64) Batch *oldest;
    Batch *newest;
    Batch *spare;
    uint64_t bytes;
} packed;

/* Blocks are named by the start of their area. */
static struct {
    Address oldest;
    Extent *newest;
    uint64_t bytes;
} paged;

void quarantine_init(void)
{
    quarantine_batch_bytes = (uint32_t)min_u64(MAX_BATCH_BYTES, agent.options.quarantine / 16);
}

/* The queue is not empty. */
static Batch *pop_oldest(void)
{
    Batch *batch = packed.oldest;
    packed.oldest = batch->next;
    packed.bytes -= batch->bytes;
    return batch;
}

static Batch *spare_batch(void)
{
    Batch *batch = packed.spare;
    if (batch) {
        packed.spare = batch->next;
        return batch;
    }
    HOLD_LOCK(LOCK_CACHES);
    return cache_new_batch();
}

static void push_batch(Batch *batch)
{
    batch->next = NULL;
    if (packed.oldest)
        packed.newest->next = batch;
    else
        packed.oldest = batch;
    packed.newest = batch;
    packed.bytes += batch->bytes;
}

/* Sets `spent` aside for later, unless it is NULL. */
static Batch *exchange_for_overdue(Batch *spent, uint64_t limit)
{
    HOLD_LOCK(LOCK_QUARANTINE);
    if (spent) {
        spent->count = 0;
        spent->next = packed.spare;
        packed.spare = spent;
    }
    return packed.oldest && packed.bytes > limit ? pop_oldest() : NULL;
}

static void release_packed(Cache *cache, uint64_t limit)
{
    for (Batch *batch = NULL; (batch = exchange_for_overdue(batch, limit));)
        cache_recycle(cache, batch);
}

void quarantine_submit(Cache *cache)
{
    uint64_t limit = agent.options.quarantine;
    lock_acquire(LOCK_QUARANTINE);
    Batch *next = packed.bytes + cache->batch->bytes > limit ? NULL : spare_batch();
    push_batch(cache->batch);
    Batch *overdue = next ? NULL : (next = pop_oldest());
    bool more = packed.bytes > limit + 2UL * quarantine_batch_bytes;
    lock_release(LOCK_QUARANTINE);

    if (overdue)
        cache_recycle(cache, overdue);
    next->count = next->bytes = 0;
    cache->batch = next;
    if (more)
        release_packed(cache, limit);
}

static uint64_t charge_for(const Block *block)
{
    uint64_t bytes = block->area.end - block->area.start;
    Range poison = block_poison(block);
    return (block->extent->sealed ? bytes : 0) + (bytes + PAGE_BYTES) / REVOKED_DISCOUNT +
           align_up(poison.end - poison.start, PAGE_BYTES);
}

/* The newest block stays, however large, unless `limit` is 0. */
static bool pop_paged(uint64_t limit, Block *block)
{
    HOLD_LOCK(LOCK_QUARANTINE);
    if (paged.bytes <= limit || !block_at(paged.oldest, block) || (block->extent == paged.newest && limit > 0))
        return false;
    paged.oldest = block->extent->next_quarantined;
    paged.bytes -= charge_for(block);
    return true;
}

static void release_paged(uint64_t limit)
{
    for (Block block; pop_paged(limit, &block);)
        paged_recycle(&block);
    if (limit == 0)
        paged_drop_spares();
}

void quarantine_add_paged(const Block *block)
{
    lock_acquire(LOCK_QUARANTINE);
    block->extent->next_quarantined = 0;
    *(paged.oldest ? &paged.newest->next_quarantined : &paged.oldest) = block->area.start;
    paged.newest = block->extent;
    paged.bytes += charge_for(block);
    bool over = paged.bytes > agent.options.quarantine;
    lock_release(LOCK_QUARANTINE);
    if (block->size > max_u64(agent.options.quarantine, MIB) && system_limit(RLIMIT_AS) != RLIM_INFINITY)
        release_paged(0);
    else if (over)
        release_paged(agent.options.quarantine);
}

void quarantine_empty(Cache *cache)
{
    release_packed(cache, 0);
    release_paged(0);
}
