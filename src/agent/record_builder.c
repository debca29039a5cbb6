#include "agent/record_builder.h"

#include <sys/utsname.h>

#include "agent/agent.h"
#include "agent/threads.h"
#include "base/system.h"

static Record the_record;
static ModuleId listed[MAX_RECORD_MODULES];
static RecordEvidence evidence[MAX_EVIDENCE];

Record *record_begin(RecordType type, const char *program)
{
    static struct utsname machine;
    SYSTEM_CALL(SYS_uname, &machine);
    the_record.type = type;
    the_record.pid = (int)SYSTEM_CALL(SYS_getpid);
    the_record.time = system_nanoseconds(CLOCK_REALTIME) / NANOSECONDS;
    the_record.host = machine.nodename;
    the_record.program = program;
    the_record.invoked = agent.invoked;
    the_record.message = NULL;
    the_record.evidence = evidence;
    the_record.evidence_count = the_record.mention_count = 0;
    the_record.crash = (CrashFacts){0};
    the_record.thread_count = the_record.missing_threads = 0;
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
    }
    return (int)index;
}

static size_t frame_limit(const Record *record, StackRole role)
{
    if (record->type == RECORD_SITE ||
        (record->type == RECORD_STATISTICS && record->statistics.ranking != RANKING_PEAK))
        return 1 + SITE_FRAMES;
    uint64_t callers = role == ROLE_ALLOCATED ? agent.options.letters.allocation_frames
                       : role == ROLE_FREED   ? agent.options.letters.free_frames
                                              : 0;
    return callers ? min_u64(1 + callers, agent.options.frames) : agent.options.frames;
}

/* A hidden frame's gap goes to the frame that is shown before it. */
static void add_gaps(RecordStack *stack, const TraceView *trace, size_t from, size_t to)
{
    for (size_t i = from; trace->gaps && stack->count > 0 && i < to; i++) {
        Gap *gap = &stack->frames[stack->count - 1].gap;
        if (trace->gaps[i].frames)
            *gap = (Gap){gap->frames + trace->gaps[i].frames, gap->frames || to - from > 1 ? 0 : trace->gaps[i].period};
    }
}

void record_fill_stack(Record *record, RecordStack *stack, const TraceView *trace, size_t limit)
{
    stack->present = true;
    stack->end = trace->end;
    stack->count = 0;
    FrameReader reader = {.trace = trace, .replaced = &directory.replaced};
    size_t position = 0;
    for (VisibleFrame frame; frames_next(&reader, &frame); position = reader.position) {
        if (stack->count == limit) {
            stack->end = STACK_TOO_DEEP;
            break;
        }
        stack->frames[stack->count] = (RecordFrame){.function = frame.function,
                                                    .pc = frame.pc & ~PC_EXACT,
                                                    .module = list_module(record, frame.module),
                                                    .exact = (frame.pc & PC_EXACT) != 0};
        stack->count++;
        add_gaps(stack, trace, position, reader.position);
    }
}

static RecordStack *add_frames(Record *record, StackRole role, const TraceView *trace)
{
    record_fill_stack(record, &record->stacks[role], trace, frame_limit(record, role));
    return &record->stacks[role];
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

Writer record_add_evidence(Record *record, Actor actor)
{
    enum { MAX_TEXT_BYTES = 512 };
    static char texts[MAX_EVIDENCE + 1][MAX_TEXT_BYTES];
    size_t index = record->evidence_count;
    if (index < MAX_EVIDENCE) {
        RecordStack *stack = &evidence[record->evidence_count++].stack;
        evidence[index].text = texts[index];
        stack->present = false;
        if (actor.stack) {
            TraceView trace = trace_view_of(actor.stack);
            record_fill_stack(record, stack, &trace, min_u64(agent.options.frames, MAX_EVIDENCE_FRAMES));
            threads_describe(actor.thread, &stack->tid, stack->thread_name);
        }
    }
    return WRITER_OVER(texts[index]);
}

void record_mention(Record *record, Writer *text, Address address, ModuleId module)
{
    writer_format(text, "0x%lx", address);
    for (size_t i = 0; i < record->mention_count; i++)
        if (record->mentions[i].address == address)
            return;
    int index = list_module(record, module != MODULE_NONE ? module : modules_find(address));
    if (index != NO_MODULE && record->mention_count < MAX_MENTIONS)
        record->mentions[record->mention_count++] = (RecordMention){address, index};
}

void record_name_thread(Writer *text, uint32_t number)
{
    int tid;
    char name[THREAD_NAME_BYTES];
    threads_describe(number, &tid, name);
    writer_format(text, *name ? "thread %d \"%s\"" : "thread %d", tid, name);
}
