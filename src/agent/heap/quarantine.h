/* Keeps freed blocks from reuse, first in, first out. Packed and paged blocks each have a queue of --quarantine bytes.
 * Every slot passes through the quarantine's lock between its free and its reuse, even with --quarantine=0. */
#pragma once

#include "agent/heap/block.h"
#include "agent/heap/cache.h"

/* A batch with this many bytes is submitted. */
extern HIDDEN uint32_t quarantine_batch_bytes;

void quarantine_init(void);

/* Queues the cache's batch, gives it an empty one, and recycles into it what has waited longest. */
void quarantine_submit(Cache *cache);

ALWAYS_INLINE void quarantine_add_packed(Cache *cache, SlotRef ref, uint32_t slot_size)
{
    Batch *batch = cache->batch;
    batch->refs[batch->count++] = ref;
    batch->bytes += slot_size;
    if (unlikely(batch->count == BATCH_REFS || batch->bytes >= quarantine_batch_bytes))
        quarantine_submit(cache);
}

void quarantine_add_paged(const Block *block);

/* Releases everything, for when memory has run out. */
void quarantine_empty(Cache *cache);
