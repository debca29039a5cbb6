#include "agent/stacks/frames.h"

#include <string.h>

#include "agent/agent.h"
#include "base/hash.h"

/* Room for the agent's and libc's frames, which are unwound but not shown. */
enum { HIDDEN_FRAMES = 32, JIT_FRAME_HASH = 0x4a4954 };

/* Of a stack that has overflowed. */
enum { FOLDED_FRAMES = 64, OUTER_FRAMES = 16, MAX_WALKED_FRAMES = 4 * MIB };

static Address pcs[MAX_FRAMES + HIDDEN_FRAMES];
static ModuleId modules[COUNT_OF(pcs)];
static Gap gaps[FOLDED_FRAMES];

TraceView trace_of_thread(const ucontext_t *context)
{
    static Rule rules[COUNT_OF(pcs)];
    Trace trace = {.pcs = pcs, .rules = rules, .modules = modules, .capacity = agent.options.frames + HIDDEN_FRAMES};
    walk_thoroughly(&trace, context);
    return (TraceView){NULL, pcs, modules, trace.depth, trace.end, NULL};
}

/* The length of a cycle that the last frames have just run through three times, or 0. */
static uint32_t period_at(size_t count)
{
    for (size_t period = 1; 3 * period <= count; period++) {
        size_t same = 0;
        while (same < 2 * period && pcs[count - 1 - same] == pcs[count - 1 - same - period] &&
               !gaps[count - 1 - same].frames && !gaps[count - 1 - same - period].frames)
            same++;
        if (same == 2 * period)
            return (uint32_t)period;
    }
    return 0;
}

/* Makes room by leaving out the innermost of the outer frames. */
static void drop_middle(void)
{
    size_t at = FOLDED_FRAMES - OUTER_FRAMES;
    gaps[at - 1] = (Gap){gaps[at - 1].frames + 1 + gaps[at].frames, 0};
    for (; at + 1 < FOLDED_FRAMES; at++) {
        pcs[at] = pcs[at + 1];
        modules[at] = modules[at + 1];
        gaps[at] = gaps[at + 1];
    }
}

TraceView trace_folded(const ucontext_t *context)
{
    Walker walker = walker_at(context);
    size_t count = 0, walked = 0;
    do {
        Gap *open = count > 0 && gaps[count - 1].period ? &gaps[count - 1] : NULL;
        if (open && walker.pc == pcs[count - open->period + open->frames % open->period]) {
            open->frames++;
            continue;
        }
        if (count == FOLDED_FRAMES) {
            drop_middle();
            count--;
        }
        pcs[count] = walker.pc;
        modules[count] = walker.module;
        gaps[count++] = (Gap){0};
        uint32_t period = period_at(count);
        count -= 2UL * period;
        gaps[count - 1] = (Gap){2 * period, period};
    } while (++walked < MAX_WALKED_FRAMES && walker_step(&walker));
    return (TraceView){NULL, pcs, modules, count, walked < MAX_WALKED_FRAMES ? walker.end : STACK_TOO_DEEP, gaps};
}

uint64_t trace_hash(const TraceView *trace, size_t frames)
{
    FrameReader reader = {.trace = trace, .replaced = &directory.replaced};
    VisibleFrame frame;
    uint64_t hash = 0;
    for (size_t i = 0; i < frames + (trace->function != NULL) && frames_next(&reader, &frame); i++) {
        if (frame.function) {
            hash = hash_bytes(hash, frame.function, strlen(frame.function));
        } else if (frame.module == MODULE_NONE) {
            hash = hash_word(hash, JIT_FRAME_HASH);
        } else {
            const Module *module = module_get(frame.module);
            hash = hash_word(hash_word(hash, module->identity), frame.pc - module->record.bias);
        }
    }
    return hash;
}
