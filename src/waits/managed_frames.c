/* The waits of .NET that only a thread's frames show. */
#include "waits/managed.h"

#include <stdlib.h>

#include "dotnet/gc_roots.h"
#include "dotnet/thread_facts.h"

enum { READER_COUNT_MASK = (1 << 28) - 1 };

/* Each of these methods does nothing but wait, and has just one object of the type: its `this`, or that one's handle
 * where optimized code has dropped it. Later ones are what earlier ones are built on. */
static const struct {
    const char *type;
    const char *method;
    WaitKind kind;
} waiters[] = {
    {"System.Threading.ReaderWriterLockSlim", "System.Threading.ReaderWriterLockSlim.WaitOnEvent(", WAIT_RWLOCK},
    {"System.Threading.SemaphoreSlim", "System.Threading.SemaphoreSlim.Wait", WAIT_SEMAPHORE},
    {"System.Threading.Tasks.Task", "System.Threading.Tasks.Task.SpinThenBlockingWait(", WAIT_TASK},
    {"System.Threading.Thread", "System.Threading.Thread.Join(", WAIT_JOIN},
    {"System.Threading.ManualResetEventSlim", "System.Threading.ManualResetEventSlim.Wait(", WAIT_EVENT},
    {"System.Threading.WaitHandle", "System.Threading.WaitHandle.WaitOne", WAIT_EVENT},
    {"Microsoft.Win32.SafeHandles.SafeWaitHandle", "System.Threading.WaitHandle.WaitOne", WAIT_EVENT},
};

static int thread_with_id(const ManagedWaits *waits, int64_t managed_id)
{
    VECTOR_EACH (thread, &waits->threads)
        if (thread->data.managed_id == managed_id)
            return (int)thread->data.inner_tid;
    return 0;
}

static ManagedWait wait_for(const ManagedWaits *waits, WaitKind kind, Instance object)
{
    Runtime *runtime = waits->runtime;
    if (kind == WAIT_JOIN)
        return (ManagedWait){kind, .holder = thread_with_id(waits, field_number(runtime, object, "_managedThreadId"))};
    ManagedWait wait = {kind, object.object, object.object, .type = type_name(runtime, object.type)};
    int64_t writer = kind == WAIT_RWLOCK ? field_number(runtime, object, "_writeLockOwnerId") : 0;
    wait.holder = writer > 0 ? thread_with_id(waits, writer) : 0;
    wait.is_orphaned = writer > 0 && !wait.holder;
    wait.is_read = kind == WAIT_RWLOCK && field_number(runtime, object, "_owners") & READER_COUNT_MASK;
    return wait;
}

static Instance object_of_waiter(Runtime *runtime, const StackReferences *used, size_t waiter)
{
    VECTOR_EACH (use, used) {
        Instance object = object_at(runtime, use->object);
        if (type_is_a(runtime, object.type, waiters[waiter].type) &&
            stack_reference_is_in(runtime, use, waiters[waiter].method))
            return object;
    }
    return (Instance){0};
}

static ManagedWait wait_by_frames(const ManagedWaits *waits, int inner_tid)
{
    const ManagedThread *thread = managed_thread_of(&waits->threads, inner_tid);
    StackReferences used = {0};
    if (thread && thread->data.state & THREAD_IS_WAITING)
        error_destroy(gc_stack_references(waits->runtime, inner_tid, &used));
    ManagedWait wait = {0};
    for (size_t i = 0; i < COUNT_OF(waiters) && !wait.kind; i++) {
        Instance object = object_of_waiter(waits->runtime, &used, i);
        wait = object.type ? wait_for(waits, waiters[i].kind, object) : wait;
    }
    free(used.items);
    return wait;
}

ManagedWaits managed_waits_of(Subject *subject)
{
    Runtime *runtime = NULL;
    Error *error = subject->scene.runtime ? subject_runtime(subject, &runtime) : NULL;
    if (error)
        text_list_add_once(&subject->notes, format_text(".NET's waits are left out: %s", error->message));
    error_destroy(error);
    return (ManagedWaits){.runtime = error ? NULL : runtime};
}

ManagedWait managed_wait_behind(ManagedWaits *waits, const Subject *subject, const SubjectThread *thread,
                                const Wait *native)
{
    if (!waits->runtime || !wait_is_signal(native->kind))
        return (ManagedWait){0};
    Address sp = thread->thread.registers.values[REGISTER_SP];
    ManagedWait wait = managed_wait(waits, thread->inner_tid, sp);
    if (wait.kind || !subject->is_still)
        return wait;
    wait = wait_by_frames(waits, thread->inner_tid);
    wait.is_timed = wait_has_timeout(native);
    return wait.kind ? wait : managed_pulse_wait(waits, thread->inner_tid, sp);
}
