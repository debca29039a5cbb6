#include "agent/stacks/depot.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/lock.h"
#include "agent/region.h"
#include "base/hash.h"

enum { FIRST_BUCKET_COUNT = 1024, MAX_BUCKET_COUNT = 1 << 21 };

char *depot_base;

static _Atomic StackId buckets[MAX_BUCKET_COUNT];
static _Atomic size_t bucket_count = FIRST_BUCKET_COUNT;
static size_t stack_count, max_units = 1 << STACK_ID_BITS;

void depot_init(void)
{
    static _Alignas(STACK_UNIT) char last_resort[STACK_UNIT];
    depot_base = region_reach(REGION_DEPOT, STACK_UNIT) ? region_base(REGION_DEPOT) : last_resort;
    depot_get(0)->end = STACK_CUT;
    directory.depot = (Table){depot_base, 1};
}

void depot_limit(size_t bytes)
{
    max_units = min_u64(max_units, bytes / STACK_UNIT);
}

static uint32_t hash_of(Api api, const Trace *trace)
{
    uint64_t hash = api;
    for (size_t i = 0; i < trace->count; i++)
        hash = (hash << 7 | hash >> 57) + trace->pcs[i];
    return (uint32_t)hash_word(hash, trace->count);
}

static bool equals(const Stack *stack, Api api, const Trace *trace)
{
    if (stack->api != api || stack->count != trace->count || stack->end != trace->end)
        return false;
    uint64_t difference = 0;
    const uint16_t *modules = stack_modules(stack);
    for (size_t i = 0; i < trace->count; i++)
        difference |= (stack->pcs[i] ^ trace->pcs[i]) | (unsigned)(modules[i] ^ trace->modules[i]);
    return difference == 0;
}

/* A rehash can make this miss, but not loop: a link always leads to an older stack. */
static Stack *find(uint32_t hash, Api api, const Trace *trace)
{
    for (StackId id = buckets[hash & (bucket_count - 1)]; id;
         id = __atomic_load_n(&depot_get(id)->next, __ATOMIC_RELAXED))
        if (depot_get(id)->hash == hash && equals(depot_get(id), api, trace))
            return depot_get(id);
    return NULL;
}

static void link_stack(Stack *stack)
{
    _Atomic StackId *bucket = &buckets[stack->hash & (bucket_count - 1)];
    __atomic_store_n(&stack->next, *bucket, __ATOMIC_RELAXED);
    atomic_store_explicit(bucket, stack->id, memory_order_release);
}

static StackId units_of(size_t count)
{
    return (StackId)(stack_bytes(count) / STACK_UNIT);
}

static void rehash(void)
{
    for (size_t i = 0; i < bucket_count; i++)
        atomic_store_explicit(&buckets[i], 0, memory_order_relaxed);
    bucket_count = min_u64(bucket_count * 8, MAX_BUCKET_COUNT);
    for (StackId id = 1; id < directory.depot.count; id += units_of(depot_get(id)->count))
        link_stack(depot_get(id));
}

/* The last is made to lead to a word that differs from what follows the pcs, so that a comparison needs no count. */
static bool sum_up_rules(Rule *rules, size_t count, Address first_pc)
{
    uint64_t sum = 0;
    for (size_t i = 0; i + 1 < count; i++)
        sum += rules[i] & RULE_FLAGS ? UINT32_MAX : rules[i];
    if (count < 2 || sum >= UINT32_MAX || (uint32_t)first_pc == rules[0])
        return false;
    for (size_t i = 1; i + 1 < count; i++)
        rules[i] += rules[i - 1];
    rules[count - 1] = 0;
    return true;
}

static Stack *add(uint32_t hash, Api api, Trace *trace)
{
    HOLD_LOCK(LOCK_DEPOT);
    Stack *stack = find(hash, api, trace);
    if (stack)
        return stack;
    StackId next_id = (StackId)directory.depot.count, end = next_id + units_of(trace->count);
    if (end > max_units || depot_base != region_base(REGION_DEPOT) ||
        !region_reach(REGION_DEPOT, (size_t)end * STACK_UNIT))
        return depot_get(0);

    stack = depot_get(next_id);
    *stack = (Stack){.id = next_id,
                     .hash = hash,
                     .count = (uint16_t)trace->count,
                     .depth = (uint16_t)trace->depth,
                     .api = (uint8_t)api,
                     .end = (uint8_t)trace->end};
    rules_drop_unused_restores(trace->rules, trace->count - 1);
    stack->is_plain = sum_up_rules(trace->rules, trace->count, trace->pcs[0]);
    memcpy(stack->pcs, trace->pcs, trace->count * sizeof *trace->pcs);
    memcpy((void *)stack_rules(stack), trace->rules, trace->count * sizeof *trace->rules);
    memcpy((void *)stack_modules(stack), trace->modules, trace->count * sizeof *trace->modules);
    directory.depot.count = end;
    link_stack(stack);
    if (++stack_count > bucket_count && bucket_count < MAX_BUCKET_COUNT)
        rehash();
    return stack;
}

size_t depot_count(void)
{
    return stack_count + 1;
}

Stack *depot_intern(Api api, Trace *trace)
{
    uint32_t hash = hash_of(api, trace);
    Stack *stack = find(hash, api, trace);
    return stack ? stack : self.locks_held ? depot_get(0) : add(hash, api, trace);
}
