#include "agent/stacks/walk.h"

#include "agent/agent.h"
#include "agent/peek_x86_64.h"
#include "agent/signals/context_x86_64.h"
#include "base/hash.h"
#include "base/syscall_x86_64.h"
#include "layout/stack.h"
#include "unwind/step.h"

enum { FIRST_CACHE_SIZE = 256, MAX_CACHE_SIZE = 1 << 16, CACHE_WAYS = 2, MAX_HANDLER_FRAMES = 256 };

typedef struct {
    Rule rule;
    ModuleId module;
} FrameFacts;

/* Threads write entries without a lock. `check` is the key mixed with `facts`, so a torn entry matches nothing. */
typedef struct {
    _Atomic uint64_t check;
    _Atomic uint64_t facts;
} CachedRule;

static _Alignas(64) CachedRule cache[MAX_CACHE_SIZE];
static _Atomic size_t cache_size = FIRST_CACHE_SIZE;
static _Atomic size_t cache_misses;

static bool read_word(void *context, Address address, uint64_t *word)
{
    (void)context;
    return peek_word(address, word);
}

static const WordReader own_memory = {.read = read_word};

/* Fills `row` if the rule came from one. A supposed return address that follows no call is the end of a fiber's stack
 * or garbage, and must not be shown. */
static FrameFacts examine(Address pc, CfiRow *row)
{
    if (pc < PAGE_BYTES)
        return (FrameFacts){RULE_NOT_A_FRAME, MODULE_NONE};
    ModuleId module = modules_find(pc_instruction(pc));
    bool described = module != MODULE_NONE && cfi_find_row(&module_get(module)->cfi, pc_instruction(pc), row);
    if (described)
        recognize_fault_frame(row);
    if (!(pc & PC_EXACT) && !(described && row->signal_frame) && !code_ends_in_call(peek(pc - 8)))
        return (FrameFacts){RULE_NOT_A_FRAME, module};
    if (module == MODULE_NONE)
        return (FrameFacts){RULE_FRAME_POINTER, module};
    return (FrameFacts){described ? rule_from_row(&module_get(module)->cfi, row) : RULE_UNKNOWN, module};
}

/* The cache starts small, as short programs would pay for every page of it. An entry is as good in any place, so the
 * new half begins as a copy of the old. */
static void grow_cache(size_t size)
{
    if (++cache_misses != size / 2 || size == MAX_CACHE_SIZE)
        return;
    for (size_t i = 0; i < size; i++) {
        atomic_store_explicit(&cache[size + i].check, cache[i].check, memory_order_relaxed);
        atomic_store_explicit(&cache[size + i].facts, cache[i].facts, memory_order_relaxed);
    }
    cache_size = 2 * size;
    cache_misses = 0;
}

static NOINLINE FrameFacts examine_and_cache(Address pc, uint64_t key, CachedRule *ways)
{
    CfiRow row;
    FrameFacts facts = examine(pc, &row);
    if (facts.module == MODULE_NONE) /* nothing tells when such code goes away */
        return facts;
    uint64_t packed = (uint64_t)facts.module << 32 | facts.rule;
    CachedRule *victim = !ways[0].facts ? &ways[0] : !ways[1].facts ? &ways[1] : &ways[cache_misses % CACHE_WAYS];
    atomic_store_explicit(&victim->facts, packed, memory_order_relaxed);
    atomic_store_explicit(&victim->check, key ^ packed, memory_order_relaxed);
    grow_cache(cache_size);
    return facts;
}

ALWAYS_INLINE FrameFacts look_up(Address pc)
{
    uint64_t key = hash_word(atomic_load_explicit(&modules_salt, memory_order_relaxed), pc);
    CachedRule *ways = &cache[key & (atomic_load_explicit(&cache_size, memory_order_relaxed) - CACHE_WAYS)];
    for (unsigned way = 0; way < CACHE_WAYS; way++) {
        uint64_t packed = atomic_load_explicit(&ways[way].facts, memory_order_relaxed);
        if ((atomic_load_explicit(&ways[way].check, memory_order_relaxed) ^ packed) == key)
            return (FrameFacts){(Rule)packed, (ModuleId)(packed >> 32)};
    }
    return examine_and_cache(pc, key, ways);
}

/* makecontext leaves an address in libc that follows no call. */
static bool is_base(Address pc, FrameFacts facts)
{
    return facts.rule == RULE_OUTERMOST || pc == 0 || (facts.rule == RULE_NOT_A_FRAME && facts.module == MODULE_LIBC);
}

/* Adds a frame. Returns whether the walk goes on. */
ALWAYS_INLINE bool append(Trace *trace, Address pc, FrameFacts facts)
{
    trace->pcs[trace->count] = pc;
    trace->rules[trace->count] = facts.rule;
    trace->modules[trace->count++] = facts.module;
    trace->depth += facts.rule != RULE_NOT_A_FRAME;
    trace->repeatable &= facts.module != MODULE_NONE || pc == 0;
    if (likely(rule_steps(facts.rule) || facts.rule == RULE_NEEDS_ROW)) {
        trace->end = trace->count < trace->capacity ? STACK_CUT : STACK_TOO_DEEP;
        return trace->count < trace->capacity;
    }
    trace->end = is_base(pc, facts) ? STACK_WHOLE : STACK_CUT;
    return false;
}

static Registers minimal_registers(Address pc, Address sp, Address bp)
{
    Registers registers = {0};
    register_set(&registers, REGISTER_PC, pc);
    register_set(&registers, REGISTER_SP, sp);
    register_set(&registers, REGISTER_BP, bp);
    return registers;
}

static bool step_by_frame_pointer(Registers *registers)
{
    Address sp = registers->values[REGISTER_SP], bp = registers->values[REGISTER_BP];
    if (!register_known(registers, REGISTER_BP) || bp % 8 != 0 || !rule_apply(RULE_FRAME_POINTER, &sp, &bp, peek))
        return false;
    *registers = minimal_registers(peek(sp - 8), sp, bp);
    return true;
}

/* Where there is no code, only a call can be undone. Returns its return address, or 0. */
static Address step_from_nowhere(Registers *registers)
{
    Address sp = registers->values[REGISTER_SP], caller = peek(sp) & ~PC_EXACT;
    if (!register_known(registers, REGISTER_SP) || !sp_is_at_entry(sp) || look_up(caller).rule == RULE_NOT_A_FRAME) {
        registers->known = 0;
        return 0;
    }
    registers->values[REGISTER_PC] = caller;
    registers->values[REGISTER_SP] += sizeof caller;
    return caller;
}

/* Steps out of a frame with all registers. Returns the caller's pc, or 0 for failure. */
static NOINLINE Address step_slowly(Address pc, Registers *registers)
{
    CfiRow row;
    FrameFacts facts = examine(pc, &row);
    if (facts.module == MODULE_NONE && (pc & PC_EXACT) && !peek_is_readable(pc & ~PC_EXACT))
        return step_from_nowhere(registers);
    if (facts.module == MODULE_NONE)
        return step_by_frame_pointer(registers) ? registers->values[REGISTER_PC] & ~PC_EXACT : 0;
    if (facts.rule == RULE_UNKNOWN || facts.rule == RULE_NOT_A_FRAME ||
        !step_by_row(&module_get(facts.module)->cfi, &row, &own_memory, registers))
        return 0;
    return (registers->values[REGISTER_PC] & ~PC_EXACT) | (row.signal_frame ? PC_EXACT : 0);
}

static void begin(Trace *trace)
{
    trace->count = trace->depth = 0;
    trace->repeatable = true;
}

void walk_quickly(Trace *out, Address pc, Address sp, Address bp)
{
    Trace trace = *out; /* a copy stays in registers */
    begin(&trace);
    for (FrameFacts facts = look_up(pc); append(&trace, pc, facts); facts = look_up(pc)) {
        if (likely(facts.rule != RULE_NEEDS_ROW && facts.module != MODULE_NONE &&
                   rule_apply(facts.rule, &sp, &bp, peek))) {
            pc = peek(sp - 8) & ~PC_EXACT;
            continue;
        }
        trace.repeatable = false;
        Registers registers = minimal_registers(pc & ~PC_EXACT, sp, bp);
        if (!(pc = step_slowly(pc, &registers)))
            break;
        sp = registers.values[REGISTER_SP];
        bp = register_known(&registers, REGISTER_BP) ? registers.values[REGISTER_BP] : 0;
    }
    *out = trace;
}

ALWAYS_INLINE Address first_frame(const ucontext_t *context, Registers *registers)
{
    const Address *frame = __builtin_frame_address(0);
    *registers =
        context ? registers_from_context(context) : minimal_registers(frame[1], (Address)(frame + 2), frame[0]);
    Address pc = registers->values[REGISTER_PC] | (context ? PC_EXACT : 0);
    Address caller = context && context_access(context) == ACCESS_CALL ? step_from_nowhere(registers) : 0;
    return caller ? caller : pc;
}

NOINLINE void walk_thoroughly(Trace *trace, const ucontext_t *context)
{
    Registers registers;
    Address pc = first_frame(context, &registers);
    begin(trace);
    while (append(trace, pc, look_up(pc)) && (pc = step_slowly(pc, &registers)))
        continue;
}

NOINLINE Walker walker_at(const ucontext_t *context)
{
    Walker walker = {.end = STACK_CUT};
    walker.pc = first_frame(context, &walker.registers);
    walker.module = look_up(walker.pc).module;
    return walker;
}

bool walker_step(Walker *walker)
{
    Address pc = walker->pc;
    FrameFacts facts = look_up(pc);
    if (facts.rule != RULE_OUTERMOST && (pc = step_slowly(pc, &walker->registers)))
        facts = look_up(pc);
    if (!pc || facts.rule == RULE_NOT_A_FRAME || (pc == walker->pc && facts.rule == RULE_OUTERMOST)) {
        walker->end = pc && is_base(pc, facts) ? STACK_WHOLE : STACK_CUT;
        return false;
    }
    walker->pc = pc;
    walker->module = facts.module;
    return true;
}

size_t walk_blocked(Address sp, Address pc, Address *pcs, ModuleId *modules, size_t capacity)
{
    Registers registers = {0};
    register_set(&registers, REGISTER_PC, pc);
    register_set(&registers, REGISTER_SP, sp);
    size_t count = 0;
    for (pc |= PC_EXACT; pc && count < capacity; count++) {
        pcs[count] = pc;
        modules[count] = look_up(pc).module;
        pc = modules[count] == MODULE_NONE ? 0 : step_slowly(pc, &registers);
    }
    return count;
}

/* A handler returns to code that finds the context at its stack pointer. */
NOINLINE bool walk_passes_signal(const ucontext_t *from, const ucontext_t *signal)
{
    if (!self.ignores_locks) /* or else it has just been done */
        modules_forget_unwatched();
    Walker walker = walker_at(from);
    for (size_t i = 0; i < MAX_HANDLER_FRAMES && walker.registers.values[REGISTER_SP] != (Address)signal; i++)
        if (!walker_step(&walker))
            return false;
    CfiRow row;
    return walker.registers.values[REGISTER_SP] == (Address)signal && walker.module != MODULE_NONE &&
           cfi_find_row(&module_get(walker.module)->cfi, pc_instruction(walker.pc), &row) && row.signal_frame;
}

static bool is_within_libc(const char *function, Address pc)
{
    return dynamic_holds(module_get(MODULE_LIBC)->map, function, pc_instruction(pc));
}

bool walk_finds_abort(const ucontext_t *context)
{
    Walker walker = walker_at(context);
    while (walker.module == MODULE_LIBC && !is_within_libc("abort", walker.pc) && walker_step(&walker))
        continue;
    return is_within_libc("abort", walker.pc);
}

Registers walk_out_of_exit(void)
{
    Registers registers = registers_here(), best = registers;
    Address pc = registers.values[REGISTER_PC] | PC_EXACT;
    for (int libc_frames = 0; libc_frames < 2;) {
        bool in_agent = modules_find(pc_instruction(pc)) == MODULE_AGENT;
        bool in_exit = is_within_libc("exit", pc);
        libc_frames += !in_agent;
        if (!(pc = step_slowly(pc, &registers)))
            break;
        if (in_exit || (in_agent && libc_frames == 0))
            best = registers;
    }
    return best;
}
