#include "diagnose/crash.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "dotnet/runtime.h"
#include "symbols/demangle.h"

/* A type has no symbol of its own, but its name does. */
static char *readable_type(const char *mangled)
{
    AUTO_FREE char *symbol = format_text("_ZTS%s", mangled);
    CLEANUP(frames_deinit) FrameList scratch = {0};
    name_frame(VECTOR_ADD(&scratch), symbol);
    const char *type = text_after(scratch.items->function, "typeinfo name for ");
    return copy_text(type ? type : mangled);
}

static bool comes_from_allocator(const char *message)
{
    static const char *const signs[] = {"free(", "malloc", "realloc(", "munmap_chunk", "corrupted ", "double free"};
    for (size_t i = 0; message && !strstr(message, "ssertion `") && i < COUNT_OF(signs); i++)
        if (strstr(message, signs[i]))
            return true;
    return false;
}

static bool is_ended_by_dotnet(const Finding *finding)
{
    VECTOR_EACH (frame, &finding->stacks[ROLE_ACCESS].frames)
        if (frame->module && !is_runtime_library(frame->module))
            return finding->incident.signal == SIGABRT && text_equal(path_basename(frame->module), RUNTIME_FILE_NAME);
    return false;
}

const char *crash_advice(const Finding *finding, const Options *options)
{
    const Incident *incident = &finding->incident;
    const CrashFacts *facts = &finding->crash.facts;
    if (incident->problem)
        return problem_facts[incident->problem].advice;
    if (incident->kind == KIND_STACK_OVERFLOW && incident->signal == SIGABRT)
        return "find why the recursion does not end; the .NET runtime has printed where it began";
    if (incident->kind == KIND_STACK_OVERFLOW)
        return "if frames repeat, find why the recursion does not end; if not, look for a large local array, or give "
               "the thread more stack";
    if (incident->kind == KIND_UNHANDLED_EXCEPTION)
        return UNHANDLED_ADVICE;
    if (facts->sender)
        return "find out why that process sent it; a watchdog does so when the program hangs, and the stacks show "
               "where";
    if (facts->exception)
        return "catch it, or keep it from being thrown; the frames below the C++ runtime's show where it was";
    if (comes_from_allocator(facts->message))
        return "the heap was damaged earlier; run the program under 'inquest run' to find where";
    if (is_ended_by_dotnet(finding))
        return "read what the .NET runtime has printed before this: it ends the process so after an unhandled "
               "exception, a stack overflow or FailFast";
    if (facts->message && strstr(facts->message, "stack smashing"))
        return "look for an overrun of a local array in the function that called __stack_chk_fail";
    if (incident->signal == SIGSYS)
        return "allow that call in the filter, or keep the program from making it";
    if (facts->code <= 0 || incident->signal != SIGSEGV)
        return "look at the innermost frame that is yours";
    if (incident->has_address && incident->address < NULL_REACH)
        return "find where the pointer was left null, and check it before this use";
    return options->crash_only || options->production
               ? "look at the innermost frame that is yours; to rule out the heap, run the program under 'inquest run'"
               : "look at the innermost frame that is yours; to rule out the heap, rerun with --guard=all, and again "
                 "with --underrun too";
}

/* A raw frame has become one frame, after those that are inlined into it. A period counts those too. */
static void copy_gaps(const RecordStack *raw, CallStack *stack)
{
    size_t ends[MAX_FRAMES + 1] = {0}, count = 0;
    for (size_t i = 0; i < stack->frames.count && count < raw->count; i++) {
        if (stack->frames.items[i].inlined)
            continue;
        Gap gap = raw->frames[count].gap;
        ends[++count] = i + 1;
        stack->frames.items[i].gap =
            (Gap){gap.frames, gap.period <= count ? (uint32_t)(i + 1 - ends[count - gap.period]) : 0};
    }
}

static char *cause_of(const Finding *finding)
{
    char cause[4 * KIB];
    Writer writer = WRITER_OVER(cause);
    crash_write_cause(&writer, &finding->incident, &finding->crash.facts);
    return copy_text(cause);
}

void diagnose_as_stack_overflow(Finding *finding)
{
    free(finding->crash.cause);
    free(finding->next);
    finding->incident.kind = KIND_STACK_OVERFLOW;
    finding->crash.cause = cause_of(finding);
    finding->next = copy_text(crash_advice(finding, &(Options){0}));
}

void diagnose_cause(Finding *finding, const CrashFacts *facts)
{
    Crash *crash = &finding->crash;
    crash->facts = *facts;
    crash->facts.message = copy_text(facts->message);
    crash->facts.exception = facts->exception && finding->incident.kind != KIND_UNHANDLED_EXCEPTION
                                 ? readable_type(facts->exception)
                                 : copy_text(facts->exception);
    crash->facts.permissions = copy_text(facts->permissions);
    crash->facts.path = copy_text(facts->path);
    crash->cause = cause_of(finding);
    if (crash->facts.handled)
        text_list_add_once(&finding->notes,
                           copy_text("the program's own handler took the signal, and then ended the process"));
}

void diagnose_crash(Symbolizer *symbolizer, const Record *record, Finding *finding)
{
    Crash *crash = &finding->crash;
    diagnose_cause(finding, &record->crash);
    copy_gaps(&record->stacks[ROLE_ACCESS], &finding->stacks[ROLE_ACCESS]);
    crash->missing_threads = record->missing_threads;
    for (size_t i = 0; i < record->thread_count; i++) {
        const RecordThread *raw = record->thread(record, i);
        ThreadState *thread = VECTOR_ADD(&crash->threads);
        thread->stack = symbolize_stack(symbolizer, &raw->stack, record->modules, record->pid, NULL);
        copy_gaps(&raw->stack, &thread->stack);
        memcpy(thread->registers, raw->registers, sizeof thread->registers);
    }
}
