#include "agent/production/sampling.h"

#include <string.h>
#include <sys/random.h>

#include "agent/heap/paged.h"
#include "agent/stacks/depot.h"
#include "agent/uplink.h"
#include "base/hash.h"
#include "base/system.h"

/* A sample costs about 20 microseconds from first to last, so the budget is a quarter of a percent of one core. */
enum {
    MILLISECONDS_PER_SAMPLE = 8,
    MAX_SAVED_SAMPLES = 128,
    MEAN_INTERVAL = 8192,
    SITE_COUNTS = 4096,
    MAX_LIVE_OF_SITE = 256
};

enum { COMMON_PLACE = 8 };

_Alignas(2048) _Atomic uint64_t common_places[(1 << PLACE_BITS) / 64];

static _Atomic uint8_t place_counts[1 << PLACE_BITS]; /* they stop at COMMON_PLACE */

static _Atomic uint64_t random_state, last_millisecond, next_to_forget, used_bytes;
static _Atomic int64_t saved_samples = MAX_SAVED_SAMPLES;
static _Atomic uint16_t live_of_site[SITE_COUNTS];

static uint64_t random_below(uint64_t limit)
{
    return hash_word(usual_allocator.multiplier, atomic_fetch_add_explicit(&random_state, 1, memory_order_relaxed)) %
           limit;
}

static uint64_t milliseconds_now(void)
{
    return system_nanoseconds(CLOCK_MONOTONIC_COARSE) / 1000000;
}

/* The rest of the memory is for the quarantine, the stacks and the metadata. */
static uint64_t live_limit(void)
{
    return agent.options.production_memory / 2;
}

void sampling_after_fork(void)
{
    uint64_t seed = hash_word(cpu_ticks(), (uint64_t)agent.pid);
    SYSTEM_CALL(SYS_getrandom, &seed, sizeof seed, GRND_NONBLOCK);
    random_state = seed;
    self.sample_countdown = (int32_t)random_below(MEAN_INTERVAL);
}

void sampling_init(void)
{
    sampling_after_fork();
    usual_allocator.multiplier = hash_word(0, random_state) | 1;
    last_millisecond = milliseconds_now();
    agent.options.guard = GUARD_OFF;
    /* Guard regions do not show in /proc/self/maps, so a program that reads all its memory would stumble on them. */
    agent.options.guard_method = GUARD_BY_MPROTECT;
    agent.options.quarantine = agent.options.production_memory / 8;
    depot_limit(agent.options.production_memory / 8);
}

/* Time earns samples, and makes places rare again: one each millisecond, so all of them in a quarter of a minute. */
static void catch_up(void)
{
    uint64_t now = align_down(milliseconds_now(), MILLISECONDS_PER_SAMPLE), last = last_millisecond;
    if (now <= last || !atomic_compare_exchange_strong(&last_millisecond, &last, now))
        return;
    saved_samples = (int64_t)min_u64(MAX_SAVED_SAMPLES, (uint64_t)(saved_samples > 0 ? saved_samples : 0) +
                                                            (now - last) / MILLISECONDS_PER_SAMPLE);
    uint64_t count = min_u64(now - last, COUNT_OF(place_counts)), first = atomic_fetch_add(&next_to_forget, count);
    for (uint64_t i = first; i < first + count; i++) {
        size_t place = i % COUNT_OF(place_counts);
        if (place_counts[place] == COMMON_PLACE)
            common_places[place / 64] &= ~(1UL << place % 64);
        atomic_store_explicit(&place_counts[place], 0, memory_order_relaxed);
    }
}

/* The less is saved, the rarer a place must be. Only a first block may take the last of it. */
bool sampling_wants(size_t place, size_t size)
{
    unsigned count = atomic_load_explicit(&place_counts[place], memory_order_relaxed);
    if (count < COMMON_PLACE)
        atomic_store_explicit(&place_counts[place], (uint8_t)(count + 1), memory_order_relaxed);
    else
        self.sample_countdown = (int32_t)random_below(2UL * MEAN_INTERVAL);
    if (count + 1 >= COMMON_PLACE && !(common_places[place / 64] >> place % 64 & 1))
        common_places[place / 64] |= 1UL << place % 64;
    if (self.locks_held || size > live_limit() / 8 ||
        (count > 0 && count < COMMON_PLACE && random_below(count + 1) != 0))
        return false;
    catch_up();
    int64_t needed = count == 0 ? (int64_t)random_below(MAX_SAVED_SAMPLES / 8)
                                : MAX_SAVED_SAMPLES / 4 + (int64_t)random_below(MAX_SAVED_SAMPLES / 4);
    return saved_samples > needed;
}

static _Atomic uint16_t *live_count_of(const Stack *stack)
{
    return &live_of_site[site_id_of(stack) % SITE_COUNTS];
}

static uint64_t cost_of(size_t size)
{
    return align_up(max_u64(size, 1), PAGE_BYTES);
}

/* Blocks that are never freed must not take all the room, so half of it is kept for sites that have none. */
void *sampling_allocate(const Request *request)
{
    _Atomic uint16_t *live = live_count_of(request->stack);
    uint64_t cost = cost_of(request->size), limit = *live ? live_limit() / 2 : live_limit();
    saved_samples--;
    bool fits = atomic_fetch_add(&used_bytes, cost) + cost <= limit && *live < MAX_LIVE_OF_SITE;
    void *block = fits ? paged_allocate(request, false) : NULL;
    if (!block) {
        used_bytes -= cost;
        return NULL;
    }
    ++*live;
    uplink_count(COUNTER_PAGED, 1);
    uplink_count(COUNTER_BLOCKS, 1);
    return request->zeroed ? memset(block, 0, request->size) : block; /* an error may have written to its page */
}

void sampling_release(const Block *block)
{
    --*live_count_of(depot_get(slot_stack(block->head)));
    used_bytes -= cost_of(block->size);
}
