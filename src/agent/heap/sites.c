#include "agent/heap/sites.h"

#include "agent/agent.h"
#include "agent/heap/limits.h"
#include "agent/lock.h"
#include "agent/region.h"
#include "agent/report.h"
#include "agent/stacks/frames.h"
#include "agent/uplink.h"

enum {
    ALLOWANCE = 2000,
    YOUNG_BLOCKS = 4, /* of each site */
    YOUNG_PURSE = 512,
    LARGE_PURSE = 128,
    MEAN_INTERVAL = 4096,
    BUCKETS = 4096,
};

static uint32_t buckets[BUCKETS];
static uint32_t site_count = 1;
static _Atomic int32_t allowance, young_purse, large_purse;
static _Atomic uint32_t earnings;

void sites_init(void)
{
    if (agent.options.guard != GUARD_AUTO)
        return;
    allowance = ALLOWANCE;
    young_purse = YOUNG_PURSE;
    large_purse = LARGE_PURSE;
}

size_t sites_count(void)
{
    return __atomic_load_n(&site_count, __ATOMIC_RELAXED);
}

static Site *site_at(uint32_t number)
{
    return (Site *)region_base(REGION_SITES) + number;
}

uint32_t site_id_of(const Stack *stack)
{
    if (stack->site || !stack->id)
        return stack->site ? site_at(stack->site)->id : 0;
    TraceView trace = trace_view_of(stack);
    return (uint32_t)max_u64((uint32_t)trace_hash(&trace, SITE_FRAMES), 1);
}

static uint32_t find_or_add(uint32_t id)
{
    HOLD_LOCK(LOCK_SITES);
    uint32_t *bucket = &buckets[id % BUCKETS];
    for (uint32_t number = *bucket; number; number = site_at(number)->next)
        if (site_at(number)->id == id)
            return number;
    if (!region_reach(REGION_SITES, (site_count + 1) * sizeof(Site)))
        return 0;
    *site_at(site_count) = (Site){.id = id, .next = *bucket};
    directory.sites.items = site_at(0);
    directory.sites.count = site_count + 1;
    return *bucket = site_count++;
}

static bool focus_names(const Site *site, const Stack *stack)
{
    bool by_function = false;
    for (size_t i = 0; i < agent.options.focus.count; i++) {
        uint32_t id;
        if (!options_focus_site(agent.options.focus.items[i], &id))
            by_function = true;
        else if (id == site->id)
            return true;
    }
    return by_function && report_ask_focus(stack);
}

static Site *site_of(Stack *stack)
{
    if (!stack->site && stack->id)
        stack->site = find_or_add(site_id_of(stack));
    if (!stack->site)
        return NULL;
    Site *site = site_at(stack->site);
    if (site->focus == FOCUS_UNKNOWN)
        site->focus = focus_names(site, stack) ? FOCUS_YES : FOCUS_NO;
    return site;
}

static bool spend(_Atomic int32_t *purse)
{
    return atomic_load_explicit(purse, memory_order_relaxed) > 0 && (*purse)-- > 0;
}

static bool save(_Atomic int32_t *purse, int32_t capacity)
{
    return *purse < capacity && ++*purse <= capacity;
}

void sampler_publish(Sampler *sampler)
{
    int32_t countdown = sampler->countdown;
    if (countdown < sampler->counted_to)
        uplink_count(COUNTER_BLOCKS, (uint64_t)(sampler->counted_to - countdown));
    sampler->counted_to = countdown;
}

/* Returns whether the block at hand is the sample. The intervals vary, so as not to keep step with a loop. */
static bool earn(Sampler *sampler)
{
    sampler_publish(sampler);
    sampler->random = sampler->random * 1664525 + 1013904223;
    sampler->countdown = sampler->counted_to = MEAN_INTERVAL / 2 + (int32_t)(sampler->random >> 16) % MEAN_INTERVAL;
    return agent.options.guard == GUARD_AUTO && !save(&young_purse, YOUNG_PURSE) &&
           !(earnings++ % 2 && save(&large_purse, LARGE_PURSE));
}

static Choice claim_of_site(Stack *stack)
{
    Site *site = site_of(stack);
    if (site && site->focus == FOCUS_YES)
        return CHOICE_FOCUSED;
    if (agent.options.guard == GUARD_ALL)
        return CHOICE_PAGED;
    uint32_t earlier =
        site && agent.options.guard == GUARD_AUTO && site->blocks < YOUNG_BLOCKS ? site->blocks++ : YOUNG_BLOCKS;
    if (spend(&allowance) || earlier == 0 || (earlier < YOUNG_BLOCKS && spend(&young_purse)))
        return CHOICE_PAGED;
    if (earlier >= YOUNG_BLOCKS && agent.options.fill == NO_FILL && !limits_apply() && !agent.options.stats &&
        !agent.options.production) /* the fast path does none of these */
        stack->settled = true;
    return CHOICE_PACKED;
}

Choice sites_choose(Stack *stack, size_t size, Sampler *sampler)
{
    bool sampled = --sampler->countdown < 0 && earn(sampler);
    Choice choice = atomic_load_explicit(&stack->settled, memory_order_relaxed) ? CHOICE_PACKED : claim_of_site(stack);
    if (choice == CHOICE_PACKED && (sampled || (size >= LARGE_BLOCK && spend(&large_purse))))
        choice = CHOICE_PAGED;
    if (choice != CHOICE_PACKED)
        sampler_publish(sampler);
    return choice;
}
