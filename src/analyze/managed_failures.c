/* The rules about .NET's exceptions and failed allocations. */
#include "analyze/rules.h"

#include <signal.h>
#include <stdlib.h>

#include "base/hash.h"
#include "diagnose/crash.h"
#include "dotnet/gc.h"
#include "stacks/thrown.h"
#include "stacks/unhandled.h"

static void add_thrown(Examination *examination, Finding *finding, const char *lead, Instance exception)
{
    AUTO_FREE char *text = exception_describe(examination->runtime, exception);
    *VECTOR_ADD(&finding->evidence) =
        (Evidence){format_text("%s%s", lead, text), thrown_stack(examination->subject, exception)};
}

static bool is_out_of_memory(Runtime *runtime, Instance exception)
{
    return type_is_a(runtime, exception.type, "System.OutOfMemoryException");
}

bool explain_abort(Examination *examination, Finding *crash)
{
    Subject *subject = examination->subject;
    SubjectThread *thread = subject_thread(subject, crash->stacks[ROLE_ACCESS].tid);
    Runtime *runtime = examination->runtime;
    if (!runtime || !thread || crash->incident.signal != SIGABRT)
        return false;
    const Unwound *stack = subject_stack(subject, thread);
    Instance exception =
        unhandled_exception(&subject->scene, thread->inner_tid, stack->frames.items, stack->frames.count);
    if (!exception.type)
        return false;
    if (is_stack_overflow(&subject->scene, exception)) {
        diagnose_as_stack_overflow(crash);
        return false;
    }
    Finding *finding = add_finding(examination, KIND_UNHANDLED_EXCEPTION, exception_describe(runtime, exception),
                                   format_text("printexception %lx", exception.object), UNHANDLED_ADVICE);
    finding->incident.signal = SIGABRT;
    finding->stacks[ROLE_ACCESS] = thrown_stack(examination->subject, exception);
    finding->stacks[ROLE_ACCESS].tid = thread->thread.tid;
    finding->stacks[ROLE_ACCESS].thread_name = thread->name[0] ? copy_text(thread->name) : NULL;
    finding->identity = hash_text(0, type_name(runtime, exception.type));
    VECTOR_EACH (frame, &finding->stacks[ROLE_ACCESS].frames)
        finding->identity = frame_hash(finding->identity, frame);
    InstanceList causes = exception_all_causes(runtime, exception);
    VECTOR_EACH (cause, &causes)
        add_thrown(examination, finding, CAUSED_BY, *cause);
    free(causes.items);
    return true;
}

static char *failure_verdict(const GcFailure *failure, uint64_t committed)
{
    char text[256];
    Writer writer = WRITER_OVER(text);
    if (failure->reason) {
        writer_text(&writer, "an allocation of ");
        writer_count(&writer, failure->size, "byte", "s");
        writer_format(&writer, " failed at collection %lu", failure->collection);
    } else {
        writer_text(&writer, "an OutOfMemoryException has been thrown");
    }
    writer_text(&writer, "; the managed heap now has ");
    writer_size(&writer, committed);
    return copy_text(text);
}

Error *rule_out_of_memory(Examination *examination)
{
    Runtime *runtime = examination->runtime;
    CLEANUP(gc_layout_deinit) GcLayout layout;
    Error *error = gc_layout_read(runtime, &layout);
    if (error)
        return error;
    Instance thrown = {0};
    ManagedThreads threads = runtime_threads(runtime, NULL);
    VECTOR_EACH (thread, &threads)
        if (is_out_of_memory(runtime, thread_exception(runtime, thread)))
            thrown = thread_exception(runtime, thread);
    free(threads.items);
    if (!thrown.type && !layout.failure.reason)
        return checked(examination, "no allocation has failed");
    uint64_t committed = 0;
    VECTOR_EACH (region, &layout.regions)
        committed += region->memory.end - region->memory.start;
    Finding *finding = add_finding(
        examination, KIND_OUT_OF_MEMORY, failure_verdict(&layout.failure, committed), copy_text("dumpheap -stat"),
        "see what fills the heap; if all of it is needed, raise the container's limit or GCHeapHardLimit");
    finding->incident.length = layout.failure.size;
    finding->incident.leak.bytes = committed;
    if (thrown.type)
        add_thrown(examination, finding, "a thread has ", thrown);
    return checked(examination, "found");
}
