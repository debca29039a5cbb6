/* The orders in which locks have been taken, and the cycles in them.
 *
 * What is remembered is a whole acquisition: the lock that was waited for, and all that were held. Acquisitions form a
 * cycle only if they could all be under way at once, so none of them may hold a lock that another holds too. That is
 * what an outer lock which guards them does. */
#pragma once

#include "agent/checks/locks/marks.h"
#include "base/hash.h"

enum { MAX_ORDERED = 16, SEEN_ORDERS = 1 << 16 };

/* A cache of the keys of known acquisitions. */
extern HIDDEN _Atomic uint64_t seen_orders[SEEN_ORDERS];

ALWAYS_INLINE uint64_t order_key(const Hold *holds, size_t count)
{
    uint64_t key = 0;
    for (size_t i = 0; i < count; i++)
        key = hash_word(key, holds[i].mark ^ (uint64_t)holds[i].mode << 62);
    return key;
}

ALWAYS_INLINE bool order_is_seen(uint64_t key)
{
    return atomic_load_explicit(&seen_orders[key % SEEN_ORDERS], memory_order_relaxed) == key;
}

/* The calling thread has waited for the last of these, or might have. It reports the shortest cycle that this closes.
 */
void order_add(const Hold *holds, size_t count);
