/* The rules about .NET's finalizer thread and thread pool. */
#include "analyze/rules.h"

#include <stdlib.h>
#include <string.h>

#include "dotnet/gc.h"
#include "dotnet/thread_facts.h"
#include "dotnet/thread_pool.h"
#include "waits/wait.h"

enum { LEAST_BLOCKED_WORKERS = 2 };

/* The outermost, as one may call its base type's. */
static const char *running_finalizer(const Unwound *stack)
{
    const char *found = NULL;
    VECTOR_EACH (frame, &stack->frames)
        if (frame->managed && frame->managed->function && strstr(frame->managed->function, ".Finalize()"))
            found = frame->managed->function;
    return found;
}

static uint64_t finalizer_backlog(Runtime *runtime)
{
    CLEANUP(gc_layout_deinit) GcLayout layout;
    error_destroy(gc_layout_read(runtime, &layout));
    uint64_t count = 0;
    VECTOR_EACH (queue, &layout.queues)
        count += queue->ready.end > queue->ready.start ? (queue->ready.end - queue->ready.start) / sizeof(Address) : 0;
    return count;
}

/* A wait for the collector, the compiler or a disk passes by itself, and so does one for a lock whose holder runs. */
static bool is_stuck(Examination *examination, const ManagedThread *managed, SubjectThread *thread)
{
    const WaitGraph *graph = &examination->waits;
    const WaitEdge *edge = wait_graph_edge(graph, thread->thread.tid);
    const Lock *lock = edge ? &graph->locks.items[edge->lock] : NULL;
    if (lock && lock->holder_kind == HOLDER_THREAD)
        return subject_thread(examination->subject, lock->holder)->thread.call.number != NO_CALL &&
               !is_runtimes_own(examination, lock);
    WaitKind kind = wait_identify(&examination->subject->scene, 0, &thread->thread.call,
                                  subject_stack(examination->subject, thread))
                        .kind;
    return managed->data.state & THREAD_IS_WAITING || kind == WAIT_INPUT || kind == WAIT_OUTPUT ||
           (lock && !is_runtimes_own(examination, lock));
}

static void report_finalizer(Examination *examination, const char *method, int tid)
{
    const WaitEdge *edge = wait_graph_edge(&examination->waits, tid);
    const Lock *lock = edge ? &examination->waits.locks.items[edge->lock] : NULL;
    uint64_t backlog = finalizer_backlog(examination->runtime);
    Finding *finding = add_finding(
        examination, KIND_BLOCKED_FINALIZER,
        format_text("the finalizer of %.*s is blocked, with %lu more object%s waiting to be finalized",
                    (int)(strstr(method, ".Finalize()") - method), method, backlog, backlog == 1 ? "" : "s"),
        copy_text("finalizequeue"), "a finalizer must not wait: move that work to Dispose, and call it");
    AUTO_FREE char *title = lock && (lock->is_managed || wait_is_lock(lock->kind)) ? lock_title(lock) : NULL;
    add_evidence(examination, finding,
                 format_text("the only finalizer thread waits %s%s", title ? "for " : "here", title ? title : ""), tid);
    if (lock && lock->holder_kind == HOLDER_THREAD)
        add_evidence(examination, finding, format_text("thread %d holds that", lock->holder), lock->holder);
}

Error *rule_blocked_finalizer(Examination *examination)
{
    CLEANUP(thread_roster_deinit) ThreadRoster roster = thread_roster_take(examination->runtime);
    VECTOR_EACH (managed, &roster.threads) {
        SubjectThread *thread = subject_inner_thread(examination->subject, (int)managed->data.inner_tid);
        if (managed->address != roster.store.finalizer || !thread)
            continue;
        const char *method = running_finalizer(subject_stack(examination->subject, thread));
        if (!method || !is_stuck(examination, managed, thread))
            return checked(examination, "%s", method ? "it is at work" : "it runs no finalizer");
        report_finalizer(examination, method, thread->thread.tid);
        return checked(examination, "it is blocked");
    }
    return runtime_error(examination->runtime, "the finalizer thread was not found");
}

/* The gate thread and the timers' count as the pool's too, but wait for no task. */
static Lock blocked_workers(Examination *examination)
{
    CLEANUP(thread_roster_deinit) ThreadRoster roster = thread_roster_take(examination->runtime);
    Lock all = {.kind = WAIT_TASK};
    VECTOR_EACH (edge, &examination->waits.edges) {
        const ManagedThread *thread =
            managed_thread_of(&roster.threads, subject_thread(examination->subject, edge->tid)->inner_tid);
        if (thread && thread->data.state & THREAD_IS_POOLED &&
            examination->waits.locks.items[edge->lock].kind == WAIT_TASK)
            *VECTOR_ADD(&all.waiters) = edge->tid;
    }
    return all;
}

Error *rule_starvation(Examination *examination)
{
    CLEANUP(thread_pool_deinit) ThreadPool pool = thread_pool_read(examination->runtime);
    if (!pool.exists)
        return checked(examination, "no thread pool was found");
    Lock blocked = blocked_workers(examination);
    int count = (int)blocked.waiters.count;
    if (pool.queued.count > 0 && count >= LEAST_BLOCKED_WORKERS && count >= pool.least && 2 * count > pool.running)
        add_waiters(
            examination,
            add_finding(
                examination, KIND_STARVATION,
                format_text("%d of the thread pool's %d workers are blocked on tasks, while %zu work item%s queued",
                            count, pool.workers, pool.queued.count, pool.queued.count == 1 ? " is" : "s are"),
                copy_text("threadpool -wi"), "await the task there, in place of .Result, .Wait() or GetResult()"),
            &blocked, "a task");
    free(blocked.waiters.items);
    return checked(examination, "%d of %d workers blocked on tasks, %zu work items queued", count, pool.workers,
                   pool.queued.count);
}
