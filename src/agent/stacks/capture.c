#include "agent/stacks/capture.h"

#include "agent/agent.h"
#include "agent/peek_x86_64.h"
#include "agent/stacks/depot.h"
#include "base/hash.h"

enum { FIRST_HINT_COUNT = 1024, MAX_HINT_COUNT = 1 << 18, MAX_GUESSES = 12, DEPTH_MASK = 0xffff };

/* Enough callers to name a site even where libc's own frames are folded away. */
enum { MIN_CALLERS = 16 };

/* The cache lines that hold the pcs and rules of a stack of the default depth. */
enum { USUAL_STACK_LINES = 7 };

/* A hint is the key's upper bits, and a stack's ID in the lower. */
enum { HINT_ID_MASK = (1 << STACK_ID_BITS) - 1 };

static _Atomic uint64_t hints[MAX_HINT_COUNT];
static _Atomic size_t hint_mask = FIRST_HINT_COUNT - 1;
static _Atomic size_t hints_added;

/* Returns 0 if `stack` is the current one, or else a value that tells how it differs. The words are read in order, so
 * none is touched that a walk would not touch. */
ALWAYS_INLINE uint64_t difference_from(const Stack *stack, Address sp, Address bp)
{
    const Rule *rules = stack_rules(stack);
    const Address *pcs = stack->pcs + 1;
    for (size_t i = 0, steps = stack->count - 1U; i < steps; i++) {
        Rule rule = rules[i];
        if (likely(!(rule & RULE_FLAGS)))
            sp += rule;
        else if (unlikely(!rule_apply(rule, &sp, &bp, peek)))
            return 1;
        Address pc = peek(sp - 8);
        if (unlikely(pc != pcs[i]))
            return pc << 9 | 0x100 | i;
    }
    return 0;
}

/* Hints start few, as short programs would pay for every page of them. */
static void add_hint(uint64_t key, StackId id)
{
    size_t count = hint_mask + 1;
    atomic_store_explicit(&hints[key & (count - 1)], (key & ~(uint64_t)HINT_ID_MASK) | id, memory_order_release);
    if (count == MAX_HINT_COUNT || ++hints_added != count / 4)
        return;
    for (size_t i = 0; i < count; i++)
        atomic_store_explicit(&hints[count + i], hints[i], memory_order_release);
    hint_mask = 2 * count - 1;
    hints_added = 0;
}

static NOINLINE Stack *unwind(Api api, Address pc, Address sp, Address bp, uint64_t key)
{
    agent_prepare();
    size_t capacity = max_u64(agent.options.frames - 1, MIN_CALLERS);
    Address pcs[capacity];
    Rule rules[capacity];
    ModuleId modules[capacity];
    Trace trace = {.pcs = pcs, .rules = rules, .modules = modules, .capacity = capacity};
    walk_quickly(&trace, pc, sp, bp);
    Stack *stack = depot_intern(api, &trace);
    if (trace.repeatable && stack->id)
        add_hint(key, stack->id);
    return stack;
}

Stack *stack_capture(Api api, Address pc, Address sp, Address bp)
{
    /* A thread's stack lies just below its thread pointer, so threads share the keys of equal stacks. */
    uint64_t depth = (sp - (Address)__builtin_thread_pointer()) & DEPTH_MASK;
    uint64_t key = hash_word(atomic_load_explicit(&modules_salt, memory_order_relaxed), pc << 16 | depth);
    for (unsigned guesses = 0; guesses < MAX_GUESSES; guesses++) {
        uint64_t hint = atomic_load_explicit(&hints[key & atomic_load_explicit(&hint_mask, memory_order_relaxed)],
                                             memory_order_acquire);
        if (unlikely((hint ^ key) > HINT_ID_MASK || !hint))
            break;
        Stack *stack = depot_get(hint & HINT_ID_MASK);
#pragma GCC unroll 8
        for (size_t line = 1; line < USUAL_STACK_LINES; line++) /* so that their misses overlap */
            __builtin_prefetch((char *)stack + line * STACK_UNIT);
        uint64_t difference =
            likely(stack->pcs[0] == pc && stack->api == api) ? difference_from(stack, sp, bp) : 2 + api;
        if (likely(difference == 0))
            return stack;
        key = hash_word(key, difference);
    }
    return unwind(api, pc, sp, bp, key);
}
