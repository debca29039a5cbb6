#include "agent/record_builder.h"

#include "agent/agent.h"
#include "agent/threads.h"

static Record the_record;
static ModuleId listed[MAX_RECORD_MODULES];

Record *record_begin(RecordType type)
{
    the_record.type = type;
    the_record.module_count = 0;
    for (StackRole role = 0; role < ROLE_COUNT; role++)
        the_record.stacks[role].present = false;
    return &the_record;
}

static int list_module(Record *record, ModuleId id)
{
    size_t index = 0;
    while (index < record->module_count && listed[index] != id)
        index++;
    if (id == MODULE_NONE || index == MAX_RECORD_MODULES)
        return NO_MODULE;
    if (index == record->module_count) {
        listed[record->module_count++] = id;
        record->modules[index] = module_get(id)->record;
        record->modules[index].unloaded = !module_get(id)->map;
    }
    return (int)index;
}

static RecordStack *add_frames(Record *record, StackRole role, const TraceView *trace)
{
    RecordStack *stack = &record->stacks[role];
    size_t limit = record->type == RECORD_SITE ? 1 + SITE_FRAMES : agent.options.frames;
    stack->present = true;
    stack->end = trace->end;
    stack->count = 0;
    FrameReader reader = {.trace = trace};
    for (VisibleFrame frame; frames_next(&reader, &frame);) {
        if (stack->count == limit) {
            stack->end = STACK_TOO_DEEP;
            break;
        }
        stack->frames[stack->count++] = (RecordFrame){.function = frame.function,
                                                      .pc = frame.pc & ~PC_EXACT,
                                                      .module = list_module(record, frame.module),
                                                      .exact = (frame.pc & PC_EXACT) != 0};
    }
    return stack;
}

void record_add_own_stack(Record *record, const TraceView *trace)
{
    RecordStack *stack = add_frames(record, ROLE_ACCESS, trace);
    threads_describe_self(&stack->tid, stack->thread_name);
}

void record_add_stack(Record *record, StackRole role, Actor actor)
{
    if (!actor.stack)
        return;
    TraceView trace = trace_view_of(actor.stack);
    RecordStack *stack = add_frames(record, role, &trace);
    threads_describe(actor.thread, &stack->tid, stack->thread_name);
}
