/* The rules about .NET's exceptions and failed allocations. */
#include "analyze/rules.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "dotnet/gc.h"
#include "stacks/thrown.h"

enum { SHOWN_CAUSES = 8 };

static char *describe(Runtime *runtime, Instance exception)
{
    AUTO_FREE char *message = exception_text(runtime, exception, "_message");
    return format_text("%s%s%.500s", type_name(runtime, exception.type), message ? ": " : "", message ? message : "");
}

static void add_thrown(Examination *examination, Finding *finding, const char *role, Instance exception)
{
    AUTO_FREE char *text = describe(examination->runtime, exception);
    *VECTOR_ADD(&finding->evidence) =
        (Evidence){format_text("%s %s", role, text), thrown_stack(examination->subject, exception)};
}

static void add_causes(Examination *examination, Finding *finding, Instance exception)
{
    InstanceList pending = exception_causes(examination->runtime, exception);
    for (size_t i = 0; i < min_u64(pending.count, SHOWN_CAUSES); i++) {
        add_thrown(examination, finding, "caused by", pending.items[i]);
        InstanceList more = exception_causes(examination->runtime, pending.items[i]);
        VECTOR_EACH (cause, &more)
            *VECTOR_ADD(&pending) = *cause;
        free(more.items);
    }
    free(pending.items);
}

static Instance exception_of(Runtime *runtime, const SubjectThread *thread)
{
    ManagedThreads threads = runtime_threads(runtime, NULL);
    const ManagedThread *managed = managed_thread_of(&threads, thread->inner_tid);
    Instance exception = managed ? thread_exception(runtime, managed) : (Instance){0};
    free(threads.items);
    return exception;
}

static bool is_out_of_memory(Runtime *runtime, Instance exception)
{
    return type_is_a(runtime, exception.type, "System.OutOfMemoryException");
}

/* It has called abort, or waits for its createdump first. A native frame that a signal has interrupted, or one of other
 * code, means that it was only passing on someone else's SIGABRT. */
static bool runtime_gave_up(Subject *subject, SubjectThread *thread)
{
    const Unwound *stack = subject_stack(subject, thread);
    bool is_ending = false, is_in_runtime = false;
    for (size_t i = 0; i < stack->frames.count && !stack->frames.items[i].managed; i++) {
        const RecordFrame *frame = &stack->frames.items[i];
        const RecordModule *module = scene_module_at(&subject->scene, frame->pc);
        const char *name = scene_function_at(&subject->scene, frame->pc - !frame->exact);
        if (!module || (i > 0 && frame->exact))
            return false;
        if (module == runtime_module(&subject->scene.modules))
            is_in_runtime = true;
        else if (!text_after(path_basename(module->path), "libc.so"))
            return false;
        else if (!is_in_runtime && name)
            is_ending |= strstr(name, "abort") || strstr(name, "wait4") || strstr(name, "waitpid");
    }
    return is_ending && is_in_runtime;
}

/* FailFast and the runtime's own failures put an ExecutionEngineException in place of the thread's. */
bool explain_abort(Examination *examination, const Finding *crash)
{
    SubjectThread *thread = subject_thread(examination->subject, crash->stacks[ROLE_ACCESS].tid);
    Runtime *runtime = examination->runtime;
    Instance exception =
        runtime && thread && crash->incident.signal == SIGABRT ? exception_of(runtime, thread) : (Instance){0};
    if (!exception.type || type_is_a(runtime, exception.type, "System.ExecutionEngineException") ||
        !runtime_gave_up(examination->subject, thread))
        return false;
    Finding *finding = add_finding(examination, KIND_UNHANDLED_EXCEPTION, describe(runtime, exception),
                                   format_text("printexception %lx", exception.object),
                                   "look at the first frame that is yours, in the innermost exception");
    finding->incident.signal = SIGABRT;
    finding->stacks[ROLE_ACCESS] = thrown_stack(examination->subject, exception);
    finding->stacks[ROLE_ACCESS].tid = thread->thread.tid;
    finding->stacks[ROLE_ACCESS].thread_name = thread->name[0] ? copy_text(thread->name) : NULL;
    finding->identity = hash_text(0, type_name(runtime, exception.type));
    VECTOR_EACH (frame, &finding->stacks[ROLE_ACCESS].frames)
        finding->identity = frame_hash(finding->identity, frame);
    add_causes(examination, finding, exception);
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
        add_thrown(examination, finding, "a thread has", thrown);
    return checked(examination, "found");
}
