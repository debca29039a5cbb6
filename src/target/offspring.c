#include "target/offspring.h"

#include "base/system.h"

enum { PATIENCE_NANOSECONDS = NANOSECONDS / 2 };

static void release(Tracer *tracer, int pid, ChildCleaner *clean, void *context)
{
    Tracee child = {.tid = pid};
    CLEANUP(target_close) Target *target = NULL;
    if (tracer->held.tid == pid)
        tracer->held = (Tracee){0};
    tracee_await(0, &child);
    error_destroy(target_open_process(pid, &target));
    if (target)
        clean(context, target);
    tracee_detach(&child);
}

static bool finish_call(int pid, Tracee *parent)
{
    ptrace(PTRACE_INTERRUPT, parent->tid, NULL, NULL);
    ptrace(PTRACE_CONT, parent->tid, NULL, NULL);
    uint64_t start = system_nanoseconds(CLOCK_MONOTONIC);
    for (long nap = 0; (*parent = tracee_peek(pid, parent->tid)).state == TRACEE_RUNNING; tracee_nap(&nap))
        if (system_nanoseconds(CLOCK_MONOTONIC) - start > PATIENCE_NANOSECONDS)
            return false;
    return true;
}

int offspring_release(Stop *stop, ChildCleaner *clean, void *context)
{
    Tracer *tracer = stop_tracer(stop);
    int late = 0;
    VECTOR_EACH (thread, stop_threads(stop)) {
        Tracee *parent = stop_tracee(stop, thread->tid);
        int child = parent ? tracee_new_child(parent) : 0;
        if (!child || !tracer_is_stranger(tracer, child))
            continue;
        release(tracer, child, clean, context);
        if (tracer->held.tid == parent->tid)
            tracer->held = (Tracee){0};
        late = finish_call(target_pid(tracer->target), parent) ? late : thread->tid;
    }
    offspring_release_orphan(tracer, clean, context);
    return late;
}

void offspring_release_orphan(Tracer *tracer, ChildCleaner *clean, void *context)
{
    if (tracer->held.tid && tracer_is_stranger(tracer, tracer->held.tid))
        release(tracer, tracer->held.tid, clean, context);
}
