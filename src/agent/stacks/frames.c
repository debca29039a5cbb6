#include "agent/stacks/frames.h"

#include <string.h>

#include "agent/agent.h"
#include "base/hash.h"

/* Room for the agent's and libc's frames, which are unwound but not shown. */
enum { HIDDEN_FRAMES = 32, JIT_FRAME_HASH = 0x4a4954 };

TraceView trace_of_thread(const ucontext_t *context)
{
    static Address pcs[MAX_FRAMES + HIDDEN_FRAMES];
    static Rule rules[COUNT_OF(pcs)];
    static ModuleId modules[COUNT_OF(pcs)];
    Trace trace = {.pcs = pcs, .rules = rules, .modules = modules, .capacity = agent.options.frames + HIDDEN_FRAMES};
    walk_thoroughly(&trace, context);
    return (TraceView){NULL, pcs, modules, trace.depth, trace.end};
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
