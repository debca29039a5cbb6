/* What a thread needs to allocate and free without a lock: free slots of each class, and its latest freed blocks. */
#pragma once

#include "agent/agent.h"
#include "agent/heap/classes.h"
#include "agent/heap/sites.h"
#include "agent/stacks/capture.h"

enum { PREFETCH_AHEAD = 2 };

/* A stack of free slots. Reading a little below its bottom is harmless. */
typedef struct {
    SlotRef *refs;
    uint16_t count;
    uint16_t capacity;
    uint32_t slot_size;
} Bin;

typedef struct Cache {
    Sampler sampler;
    int64_t live_bytes; /* what was allocated through this cache, less what was freed through it */
    Batch *batch;
    int64_t lowest_bytes; /* since growth was last looked for */
    struct Cache *next_spare;
    struct Cache *next;
    Bin bins[PACKED_CLASSES];
    uint16_t earlier_counts[PACKED_CLASSES]; /* of the bins, when idle ones were last looked for */
    uint16_t recycled_batches;
    uint64_t habits[HABITS];
    SlotRef storage[];
} Cache;

/* A cache for a thread that has none at hand. NULL if the thread has interrupted itself inside a lock, or if memory has
 * run out. */
Cache *cache_enter_slowly(void);
void cache_leave_slowly(Cache *cache);

/* Takes the thread's cache out of reach of its signal handlers. */
ALWAYS_INLINE void cache_take_own(void)
{
    self.cache = NULL;
    atomic_signal_fence(memory_order_seq_cst);
}

ALWAYS_INLINE void cache_return_own(Cache *cache)
{
    atomic_signal_fence(memory_order_seq_cst);
    self.cache = cache;
}

static inline Cache *cache_enter(void)
{
    Cache *cache = self.cache;
    cache_take_own();
    return cache ? cache : cache_enter_slowly();
}

/* For CLEANUP. */
static inline void cache_leave(Cache *const *cache)
{
    if (*cache == self.own_cache && *cache)
        cache_return_own(*cache);
    else if (*cache)
        cache_leave_slowly(*cache);
}

/* Accounts for a block that was allocated, or changed its size by `bytes`, other than on the fast path. */
void cache_count_block(Cache *cache, void *block, int64_t bytes);

/* NULL if memory has run out. The caller holds LOCK_CACHES. */
Batch *cache_new_batch(void);

/* Fills an empty bin. False if memory has run out. */
bool cache_refill(Cache *cache, unsigned size_class);

/* Makes the slots of a batch available again. */
void cache_recycle(Cache *cache, const Batch *batch);

/* Hands all that the cache holds to the quarantine and the shared stock. */
void cache_drain(Cache *cache);

/* The first of all caches ever made, linked by `next`. */
Cache *cache_list(void);
