#include "agent/stacks/capture.h"

#include <sys/mman.h>

#include "agent/agent.h"
#include "agent/peek_x86_64.h"
#include "agent/region.h"
#include "agent/stacks/depot.h"
#include "base/hash.h"
#include "base/system.h"

enum {
    FIRST_HINT_COUNT = 1024,
    FEW_HINTS = 1 << 15,
    MAX_HINT_COUNT = HUGE_PAGE_BYTES / sizeof(uint64_t),
    MAX_GUESSES = 5,
    DEPTH_MASK = 0xffff,
    UNROLLED = 4
};

/* Enough callers to name a site even where libc's own frames are folded away. */
enum { MIN_CALLERS = 16 };

/* The cache lines that hold the pcs and rules of a stack of the default depth. */
enum { USUAL_STACK_LINES = 7 };

/* A hint is the key's upper bits, and a stack's ID in the lower. */
enum { HINT_ID_MASK = (1 << STACK_ID_BITS) - 1 };

ALWAYS_INLINE uint64_t hint_of(uint64_t key, const Stack *stack)
{
    return (key & ~(uint64_t)HINT_ID_MASK) | stack->id;
}

ALWAYS_INLINE Stack *stack_of_hint(uint64_t hint, uint64_t key)
{
    return likely((hint ^ key) <= HINT_ID_MASK && hint) ? depot_get(hint & HINT_ID_MASK) : NULL;
}

static _Atomic uint64_t few_hints[FEW_HINTS];
static _Atomic uint64_t *_Atomic hints = few_hints; /* it changes before the mask does */
static _Atomic size_t hint_mask = FIRST_HINT_COUNT - 1;
static _Atomic size_t hints_added;

/* Returns 0 if `stack` is the current one, or else a value that tells how it differs. The words are read in order, so
 * none is touched that a walk would not touch. */
ALWAYS_INLINE uint64_t difference_from(const Stack *stack, Address sp, Address bp)
{
    const Rule *rules = stack_rules(stack);
    const Address *pcs = stack->pcs + 1;
    for (size_t i = 0, is_plain = stack->is_plain; likely(is_plain); i += UNROLLED) {
#pragma GCC unroll 4
        for (size_t step = 0; step < UNROLLED; step++) {
            size_t k = i + step;
            Address pc = peek(sp + rules[k] - 8);
            if (pc != pcs[k])
                return likely(k == stack->count - 1U) ? 0 : pc << 9 | 0x100 | k;
        }
    }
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

/* Many hints would miss the TLB at every look, unless they share one page. */
static _Atomic uint64_t *huge_hints(void)
{
    void *table = region_base(REGION_HINTS);
    if (!region_reach(REGION_HINTS, HUGE_PAGE_BYTES))
        return NULL;
    SYSTEM_CALL(SYS_madvise, table, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return table;
}

/* Hints start few, as short programs would pay for every page of them. */
static void add_hint(uint64_t key, const Stack *stack)
{
    size_t count = hint_mask + 1, grown = count < FEW_HINTS ? 2 * count : MAX_HINT_COUNT;
    atomic_store_explicit(&hints[key & (count - 1)], hint_of(key, stack), memory_order_release);
    if (count == MAX_HINT_COUNT || ++hints_added != count / 4)
        return;
    _Atomic uint64_t *table = count < FEW_HINTS ? few_hints : huge_hints();
    for (size_t i = table == few_hints ? count : 0; table && i < grown; i++)
        atomic_store_explicit(&table[i], few_hints[i & (count - 1)], memory_order_release);
    if (!table)
        return;
    hints = table;
    hint_mask = grown - 1;
    hints_added = 0;
}

ALWAYS_INLINE uint64_t difference_from_call(const Stack *stack, Api api, Address pc, Address sp, Address bp)
{
    return likely(stack->pcs[0] == pc && stack->api == api) ? difference_from(stack, sp, bp) : 2 + api;
}

/* `*hinted` tells whether the stack could be proved another time. */
static NOINLINE Stack *unwind(Api api, Address pc, Address sp, Address bp, uint64_t key, bool *hinted)
{
    agent_prepare();
    size_t capacity = max_u64(agent.options.frames - 1, MIN_CALLERS);
    Address pcs[capacity];
    Rule rules[capacity];
    ModuleId modules[capacity];
    Trace trace = {.pcs = pcs, .rules = rules, .modules = modules, .capacity = capacity};
    walk_quickly(&trace, pc, sp, bp);
    Stack *stack = depot_intern(api, &trace);
    if ((*hinted = trace.repeatable && stack->id))
        add_hint(key, stack);
    return stack;
}

ALWAYS_INLINE Stack *follow_hints(Api api, Address pc, Address sp, Address bp, uint64_t key, bool *hinted)
{
    for (unsigned guesses = 0; guesses < MAX_GUESSES; guesses++) {
        size_t place = key & hint_mask;
        Stack *stack = stack_of_hint(hints[place], key);
        if (!stack)
            break;
#pragma GCC unroll 8
        for (size_t line = 1; line < USUAL_STACK_LINES; line++) /* so that their misses overlap */
            __builtin_prefetch((char *)stack + line * STACK_UNIT);
        uint64_t difference = difference_from_call(stack, api, pc, sp, bp);
        if (likely(difference == 0))
            return stack;
        key = hash_word(key, difference);
    }
    return unwind(api, pc, sp, bp, key, hinted);
}

static NOINLINE Stack *search(Api api, Address pc, Address sp, Address bp, uint64_t key, uint64_t *habit)
{
    bool hinted = true;
    Stack *stack = follow_hints(api, pc, sp, bp, key, &hinted);
    if (habit && hinted)
        *habit = hint_of(key, stack);
    self.latest_stack = stack->id;
    return stack;
}

Stack *stack_capture(Api api, Address pc, Address sp, Address bp)
{
    /* A thread's stack lies just below its thread pointer, so threads share the keys of equal stacks. */
    uint64_t depth = (sp - (Address)__builtin_thread_pointer()) & DEPTH_MASK;
    uint64_t key = hash_word(atomic_load_explicit(&modules_salt, memory_order_relaxed), pc << 16 | depth);
    uint64_t *habit = likely(self.habits) ? &self.habits[(key + self.latest_stack) % HABITS] : NULL;
    Stack *stack = likely(habit) ? stack_of_hint(*habit, key) : NULL;
    if (unlikely(!stack || difference_from_call(stack, api, pc, sp, bp)))
        return search(api, pc, sp, bp, key, habit);
    self.latest_stack = stack->id;
    return stack;
}
