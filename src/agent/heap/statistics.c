#include "agent/heap/statistics.h"

#include "agent/agent.h"
#include "agent/heap/sites.h"
#include "agent/lock.h"
#include "agent/stacks/depot.h"

#include "base/system.h"

/* A live block keeps its time of birth in the bits of its history that its free will use. They wrap after days. */
enum { TICK_SHIFT = 6, BIRTH_SHIFT = THREAD_NUMBER_BITS };
enum { RANKED = 5, MIN_SHORT_LIVED_SHARE = 1000 };

/* Of one stack, at the same offset in its region as the stack has in the depot. */
typedef struct {
    _Atomic uint64_t allocations;
    _Atomic uint64_t allocated;
    _Atomic uint64_t frees;
    _Atomic uint64_t lifetimes;
    _Atomic uint64_t in_use;
    /* The first change after each new peak saves what the stack held at it. */
    _Atomic uint64_t at_peak;
    _Atomic uint64_t seen_peak;
} Usage;
static_assert(sizeof(Usage) <= STACK_UNIT, "each stack has room for its usage");

static struct {
    _Atomic uint64_t in_use;
    _Atomic uint64_t peak;
    _Atomic uint64_t peak_ticks;
    _Atomic uint64_t paged;
    _Atomic uint64_t sizes[SIZE_BUCKETS];
} totals;

static _Atomic size_t covered_units;
static uint64_t start_ticks, start_time;

static uint64_t ticks_now(void)
{
    return cpu_ticks() >> TICK_SHIFT;
}

static Usage *usage_at(size_t id)
{
    return (Usage *)((char *)region_base(REGION_USAGE) + id * STACK_UNIT);
}

static bool cover(StackId id)
{
    if (id >= covered_units) {
        HOLD_LOCK(LOCK_SITES);
        if (id >= covered_units && region_reach(REGION_USAGE, (id + 1UL) * STACK_UNIT))
            covered_units = id + 1UL;
    }
    return id < covered_units;
}

void statistics_init(void)
{
    start_ticks = ticks_now();
    start_time = system_nanoseconds(CLOCK_MONOTONIC);
}

/* The child holds what it inherited, but has done nothing yet. */
void statistics_after_fork(void)
{
    for (size_t id = 0; id < covered_units; id++)
        if (usage_at(id)->allocations || usage_at(id)->in_use)
            *usage_at(id) = (Usage){.in_use = usage_at(id)->in_use};
    totals = (__typeof__(totals)){.in_use = totals.in_use, .peak = totals.in_use, .peak_ticks = ticks_now()};
    statistics_init();
}

static void change(Usage *usage, uint64_t bytes)
{
    uint64_t peak = totals.peak, before = atomic_fetch_add(&usage->in_use, bytes);
    if (usage->seen_peak != peak) {
        atomic_store_explicit(&usage->at_peak, before, memory_order_relaxed);
        atomic_store_explicit(&usage->seen_peak, peak, memory_order_relaxed);
    }
}

void statistics_count_allocation(void *pointer)
{
    Block block;
    if (self.locks_held || !block_at((Address)pointer, &block) || !cover(slot_stack(block.head)))
        return;
    uint64_t now = ticks_now();
    Usage *usage = usage_at(slot_stack(block.head));
    usage->allocations++;
    usage->allocated += block.size;
    change(usage, block.size);
    totals.sizes[size_bucket(block.size)]++;
    if (block.extent && block.extent->guarded)
        totals.paged++;
    uint64_t in_use = atomic_fetch_add(&totals.in_use, block.size) + block.size;
    for (uint64_t peak = totals.peak; in_use > peak;)
        if (atomic_compare_exchange_weak(&totals.peak, &peak, in_use))
            atomic_store_explicit(&totals.peak_ticks, now, memory_order_relaxed), peak = in_use;
    atomic_store_explicit(&block.slot->history, block.history | now << BIRTH_SHIFT, memory_order_relaxed);
    block.slot->head |= SLOT_COUNTED;
}

void statistics_count_free(const Block *block)
{
    Usage *usage = usage_at(slot_stack(block->head));
    int64_t lifetime = (int64_t)((ticks_now() - (block->history >> BIRTH_SHIFT)) << BIRTH_SHIFT) >> BIRTH_SHIFT;
    usage->frees++;
    usage->lifetimes += lifetime > 0 ? (uint64_t)lifetime : 0; /* the clocks of two cores may differ a little */
    change(usage, -block->size);
    totals.in_use -= block->size;
    atomic_store_explicit(&block->slot->history, block->history % (1 << BIRTH_SHIFT), memory_order_relaxed);
}

static uint64_t nanoseconds_of(double ticks)
{
    return (uint64_t)(ticks * (double)(system_nanoseconds(CLOCK_MONOTONIC) - start_time) /
                      (double)(ticks_now() - start_ticks + 1));
}

Statistics statistics_of_process(void)
{
    Statistics statistics = {.figures = {[FIGURE_PEAK] = totals.peak,
                                         [FIGURE_IN_USE] = totals.in_use,
                                         [FIGURE_PEAK_TIME] = nanoseconds_of(
                                             (double)(max_u64(totals.peak_ticks, start_ticks) - start_ticks)),
                                         [FIGURE_ELAPSED] = system_nanoseconds(CLOCK_MONOTONIC) - start_time,
                                         [FIGURE_PAGED] = totals.paged,
                                         [FIGURE_STACKS] = depot_count() - 1}};
    double lifetimes = 0;
    for (size_t id = 0; id < covered_units; id++) {
        statistics.figures[FIGURE_ALLOCATIONS] += usage_at(id)->allocations;
        statistics.figures[FIGURE_ALLOCATED] += usage_at(id)->allocated;
        statistics.figures[FIGURE_FREES] += usage_at(id)->frees;
        lifetimes += (double)usage_at(id)->lifetimes;
    }
    statistics.figures[FIGURE_LIFETIME] =
        nanoseconds_of(lifetimes / (double)max_u64(statistics.figures[FIGURE_FREES], 1));
    for (size_t i = 0; i < SIZE_BUCKETS; i++)
        statistics.sizes[i] = totals.sizes[i];
    zones_resident(&statistics.figures[FIGURE_HEAP_RESIDENT], &statistics.figures[FIGURE_TABLES_RESIDENT]);
    return statistics;
}

/* A stack, or a site with one of its stacks. */
typedef struct {
    StackId stack;
    uint64_t figures[SITE_FIGURES];
    double lifetimes;
    double score; /* 0: not ranked */
} Entry;

static Entry entry_of(size_t id)
{
    const Usage *usage = usage_at(id);
    return (Entry){.stack = (StackId)id,
                   .figures = {[FIGURE_ALLOCATIONS] = usage->allocations,
                               [FIGURE_FREES] = usage->frees,
                               [FIGURE_ALLOCATED] = usage->allocated,
                               [FIGURE_PEAK] = usage->seen_peak == totals.peak ? usage->at_peak : usage->in_use},
                   .lifetimes = (double)usage->lifetimes};
}

static void rank(Entry best[RANKED], Entry entry, double score)
{
    entry.score = score;
    for (size_t i = 0; i < RANKED; i++) {
        if (entry.score > best[i].score) {
            Entry displaced = best[i];
            best[i] = entry;
            entry = displaced;
        }
    }
}

static void report_ranking(Ranking ranking, const Entry best[RANKED])
{
    for (const Entry *entry = best; entry < best + RANKED && entry->score > 0; entry++) {
        Statistics statistics = {.ranking = ranking, .site = site_id_of(depot_get(entry->stack))};
        for (size_t i = 0; i < SITE_FIGURES; i++)
            statistics.figures[i] = entry->figures[i];
        statistics.figures[FIGURE_LIFETIME] =
            nanoseconds_of(entry->lifetimes / (double)max_u64(entry->figures[FIGURE_FREES], 1));
        report_statistics(&statistics, depot_get(entry->stack));
    }
}

void statistics_report(void)
{
    Statistics process = statistics_of_process();
    report_statistics(&process, NULL);
    size_t site_count = sites_count();
    struct {
        Entry best[RANKING_COUNT][RANKED];
        Entry sites[];
    } *space = scratch_map(sizeof *space + site_count * sizeof(Entry));
    if (!space)
        return;
    for (size_t id = 0; id < covered_units; id++) {
        Entry entry = entry_of(id);
        if (entry.figures[FIGURE_ALLOCATIONS] == 0 && entry.figures[FIGURE_PEAK] == 0)
            continue;
        rank(space->best[RANKING_PEAK], entry, (double)entry.figures[FIGURE_PEAK]);
        uint32_t number = depot_get(entry.stack)->site;
        Entry *site = &space->sites[number < site_count ? number : 0];
        site->stack = entry.stack;
        site->lifetimes += entry.lifetimes;
        for (size_t i = 0; i < SITE_FIGURES; i++)
            site->figures[i] += entry.figures[i];
    }
    for (const Entry *site = space->sites + 1; site < space->sites + site_count; site++) {
        uint64_t frees = site->figures[FIGURE_FREES];
        rank(space->best[RANKING_BUSIEST], *site, (double)site->figures[FIGURE_ALLOCATIONS]);
        if (frees > 1 && frees >= process.figures[FIGURE_FREES] / MIN_SHORT_LIVED_SHARE)
            rank(space->best[RANKING_SHORTEST], *site, (double)frees / (site->lifetimes + 1));
    }
    for (Ranking ranking = RANKING_PEAK; ranking < RANKING_COUNT; ranking++)
        report_ranking(ranking, space->best[ranking]);
    scratch_unmap(space, sizeof *space + site_count * sizeof(Entry));
}
