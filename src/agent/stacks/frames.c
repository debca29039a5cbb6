#include "agent/stacks/frames.h"

#include <string.h>

#include "agent/agent.h"
#include "base/hash.h"

/* Room for the agent's and libc's frames, which are unwound but not shown. */
enum { HIDDEN_FRAMES = 32, JIT_FRAME_HASH = 0x4a4954 };

#define AS_NAME(id, name) [id] = (name),
static const char *const api_names[] = {ALLOCATOR_FUNCTIONS(AS_NAME)};

TraceView trace_view_of(const Stack *stack)
{
    return (TraceView){stack->id ? api_names[stack->api] : NULL, stack->pcs, stack_modules(stack), stack->depth,
                       stack->end};
}

TraceView trace_of_thread(const ucontext_t *context)
{
    static Address pcs[MAX_FRAMES + HIDDEN_FRAMES];
    static Rule rules[COUNT_OF(pcs)];
    static ModuleId modules[COUNT_OF(pcs)];
    Trace trace = {.pcs = pcs, .rules = rules, .modules = modules, .capacity = agent.options.frames + HIDDEN_FRAMES};
    walk_thoroughly(&trace, context);
    return (TraceView){NULL, pcs, modules, trace.depth, trace.end};
}

/* If a replaced function was called somewhere in the run of libc's and the agent's frames that starts at `*position`,
 * steps past it and returns its name. A signal ends the run. The agent exports exactly the functions that it replaces.
 */
static const char *fold_replaced_function(const TraceView *trace, size_t *position)
{
    const char *name = NULL;
    for (size_t first = *position, i = first; i < trace->depth; i++) {
        bool ours = trace->modules[i] == MODULE_AGENT;
        if ((!ours && trace->modules[i] != MODULE_LIBC) || (i > first && (trace->pcs[i] & PC_EXACT)))
            break;
        const char *here = ours ? dynamic_name_at(module_get(MODULE_AGENT)->map, pc_instruction(trace->pcs[i])) : NULL;
        if (here) {
            name = here;
            *position = i + 1;
        }
    }
    return name;
}

bool frames_next(FrameReader *reader, VisibleFrame *frame)
{
    const TraceView *trace = reader->trace;
    *frame = (VisibleFrame){.function = reader->started ? NULL : trace->function};
    reader->started = true;
    while (!frame->function && reader->position < trace->depth) {
        frame->function = fold_replaced_function(trace, &reader->position);
        if (!frame->function && trace->modules[reader->position++] != MODULE_AGENT) {
            frame->pc = trace->pcs[reader->position - 1];
            frame->module = trace->modules[reader->position - 1];
            return true;
        }
    }
    return frame->function != NULL;
}

uint64_t trace_hash(const TraceView *trace, size_t frames)
{
    FrameReader reader = {.trace = trace};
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
