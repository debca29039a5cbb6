#include "layout/trace.h"

#define AS_NAME(id, name) [id] = (name),
#define AS_OWN_NAME(name) #name,
static const char *const api_names[] = {ALLOCATOR_FUNCTIONS(AS_NAME) CHECKED_FUNCTIONS(AS_OWN_NAME)};
_Static_assert(COUNT_OF(api_names) == API_COUNT && API_COUNT <= UINT8_MAX, "a stack has a byte for it");

/* A checked function that the agent also replaces is named by the frame of that replacement. */
TraceView trace_view_of(const Stack *stack)
{
    bool is_nested = stack->api > API_POOL && stack->depth > 0 && stack_modules(stack)[0] == MODULE_AGENT;
    return (TraceView){stack->id && !is_nested ? api_names[stack->api] : NULL,
                       stack->pcs,
                       stack_modules(stack),
                       stack->depth,
                       stack->end,
                       NULL};
}

const char *exports_name_at(const Exports *exports, Address address)
{
    for (size_t i = 1; i < exports->count; i++) {
        const Elf64_Sym *symbol = &exports->symbols[i];
        if (address - exports->bias - symbol->st_value < symbol->st_size && symbol->st_name < exports->names_size)
            return exports->names + symbol->st_name;
    }
    return NULL;
}

/* If a replaced function was called somewhere in the run of libc's and the agent's frames that starts at the reader,
 * steps past it and returns its name. A signal ends the run.  */
static const char *fold_replaced_function(FrameReader *reader)
{
    const TraceView *trace = reader->trace;
    const char *name = NULL;
    for (size_t first = reader->position, i = first; i < trace->depth; i++) {
        bool ours = trace->modules[i] == MODULE_AGENT;
        if ((!ours && trace->modules[i] != MODULE_LIBC) || (i > first && (trace->pcs[i] & PC_EXACT)))
            break;
        const char *here = ours ? exports_name_at(reader->replaced, pc_instruction(trace->pcs[i])) : NULL;
        if (here) {
            name = here;
            reader->position = i + 1;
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
        frame->function = fold_replaced_function(reader);
        if (!frame->function && trace->modules[reader->position++] != MODULE_AGENT) {
            frame->pc = trace->pcs[reader->position - 1];
            frame->module = trace->modules[reader->position - 1];
            return true;
        }
    }
    return frame->function != NULL;
}
