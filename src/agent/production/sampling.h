/* Chooses the blocks that --production pages.
 *
 * Taking a stack would cost too much, so a place stands in for the site: the caller, and how deep its frame is. A place
 * that has allocated little of late is likely to be sampled; the rest share what remains of a budget that grows with
 * time. Each process mixes its own random numbers in, so a fleet covers more than any one of its members. */
#pragma once

#include "agent/production/production.h"

enum { PLACE_BITS = 14 };

/* A bit for each place that has allocated often of late. It is small enough to stay in the cache, and seldom written.
 */
extern HIDDEN _Atomic uint64_t common_places[(1 << PLACE_BITS) / 64];

void sampling_init(void);
void sampling_after_fork(void);

ALWAYS_INLINE size_t place_of(Address pc, Address frame)
{
    return (pc ^ (frame - (Address)__builtin_thread_pointer()) << 48) * usual_allocator.multiplier >> (64 - PLACE_BITS);
}

/* The test that every allocation makes. If it says no, sampling_wants has the last word. */
ALWAYS_INLINE bool sampling_passes_over(size_t place)
{
    return likely(atomic_load_explicit(&common_places[place / 64], memory_order_relaxed) >> place % 64 & 1) &&
           likely(--self.sample_countdown >= 0);
}

bool sampling_wants(size_t place, size_t size);

/* A paged block, or NULL if its site, or the sample as a whole, has enough. */
void *sampling_allocate(const Request *request);

/* For a sampled block that is being freed. */
void sampling_release(const Block *block);
