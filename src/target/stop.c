#include "target/stop.h"

#include <errno.h>
#include <stdlib.h>

#include "base/index.h"
#include "base/system.h"
#include "target/fate.h"
#include "target/proc.h"
#include "target/traps_x86_64.h"

enum { PATIENCE_SECONDS = 2 };

struct Stop {
    Tracer *tracer;
    int pid;
    uint64_t start;
    uint64_t pause;
    VECTOR(Tracee) tracees;
    Index seen;
    ThreadList threads;
    size_t borrowers;
};

static Error *interrupt_new_threads(Stop *stop)
{
    IdList ids = proc_threads(stop->pid);
    Error *error = NULL;
    for (size_t i = 0; i < ids.count && !error; i++) {
        int tid = ids.items[i];
        if (index_intern(&stop->seen, (uint64_t)tid, stop->tracees.count) != stop->tracees.count)
            continue;
        bool is_ours = tracer_follows(stop->tracer) && ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0;
        int code = is_ours ? 0 : tracer_seize(stop->tracer, tid);
        *VECTOR_ADD(&stop->tracees) = (Tracee){.tid = tid, .state = code ? TRACEE_GONE : TRACEE_RUNNING};
        if (!code && !is_ours)
            ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
        else if (code && proc_is_alive(tid))
            error = proc_explain_refusal(stop->pid, "stop process", code);
    }
    free(ids.items);
    return error;
}

static void poll_tracee(Stop *stop, Tracee *tracee)
{
    *tracee = tracee_peek(stop->pid, tracee->tid);
    TargetThread thread;
    trap_take_back(stop->tracer, tracee); /* it meets the breakpoint again, if that is still there */
    if (tracee->state != TRACEE_STOPPED)
        return;
    if (tracer_sees_leaving(stop->tracer, tracee)) {
        tracee_resume(tracee);
        tracee->state = TRACEE_RUNNING;
    } else if (thread_capture(tracee->tid, tracee->status == STOP_BY_INTERRUPT, &thread)) {
        *VECTOR_ADD(&stop->threads) = thread;
    } else {
        tracee->state = TRACEE_GONE;
    }
}

static Error *late_stop_error(const Stop *stop, int tid)
{
    Error *error = error_create(0,
                                "cannot stop process %d: its thread %d has been in a call that cannot be interrupted "
                                "for %d seconds; try again later, or use 'inquest stacks', which needs no stop",
                                stop->pid, tid, PATIENCE_SECONDS);
    error->code = ETIMEDOUT;
    return error;
}

bool error_is_late_stop(const Error *error)
{
    return error->code == ETIMEDOUT;
}

static Error *await_stops(Stop *stop)
{
    for (long nap = 0;; tracee_nap(&nap)) {
        const Tracee *late = NULL;
        VECTOR_EACH (tracee, &stop->tracees) {
            if (tracee->state == TRACEE_RUNNING)
                poll_tracee(stop, tracee);
            late = tracee->state == TRACEE_RUNNING ? tracee : late;
        }
        if (!late)
            return NULL;
        if (system_nanoseconds(CLOCK_MONOTONIC) - stop->start > (uint64_t)PATIENCE_SECONDS * NANOSECONDS)
            return late_stop_error(stop, late->tid);
    }
}

/* Threads may start meanwhile, so go on until a round finds none. Those that were seized are awaited even after a
 * refusal, as their calls may need to be started again. */
static Error *stop_until_none_is_new(Stop *stop)
{
    for (size_t known = SIZE_MAX; known != stop->tracees.count;) {
        known = stop->tracees.count;
        Error *refusal = interrupt_new_threads(stop), *delay = await_stops(stop);
        if (refusal)
            error_destroy(delay);
        if (refusal || delay)
            return refusal ? refusal : delay;
    }
    return NULL;
}

/* After an exec the one thread that is left has the ID of the main one, which was seen to end. */
static Error *stop_all(Stop *stop)
{
    Error *error = stop_until_none_is_new(stop);
    if (!error && stop->threads.count == 0) {
        index_deinit(&stop->seen);
        stop->seen = (Index){0};
        stop->tracees.count = 0;
        error = stop_until_none_is_new(stop);
    }
    return error || stop->threads.count ? error : proc_explain_refusal(stop->pid, "stop process", ESRCH);
}

Tracer *stop_tracer(Stop *stop)
{
    return stop->tracer;
}

void stop_release(Stop *stop)
{
    if (stop->pause || stop->borrowers > 0)
        return;
    stop->tracer->stop = NULL;
    VECTOR_EACH (tracee, &stop->tracees)
        if (tracee->state == TRACEE_STOPPED)
            tracer_let_go(stop->tracer, tracee);
    stop->pause = system_nanoseconds(CLOCK_MONOTONIC) - stop->start;
}

Error *stop_renew(Stop *stop)
{
    index_deinit(&stop->seen);
    stop->seen = (Index){0};
    stop->tracees.count = stop->threads.count = stop->pause = 0;
    stop->start = system_nanoseconds(CLOCK_MONOTONIC);
    Error *error = stop_all(stop);
    stop->tracer->stop = stop;
    if (error)
        stop_release(stop);
    return error;
}

const ThreadList *stop_threads(const Stop *stop)
{
    return &stop->threads;
}

Tracee *stop_tracee(Stop *stop, int tid)
{
    size_t place = index_find(&stop->seen, (uint64_t)tid);
    return place != NOT_INDEXED && stop->tracees.items[place].state == TRACEE_STOPPED ? &stop->tracees.items[place]
                                                                                      : NULL;
}

void stop_set_interests(Stop *stop, Interests interests)
{
    stop->tracer->interests = interests;
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, none would be sent */
    VECTOR_EACH (tracee, &stop->tracees)
        if (tracee->state == TRACEE_STOPPED)
            ptrace(PTRACE_SETOPTIONS, tracee->tid, NULL, tracer_options(stop->tracer));
}

/* It stops again before the first instruction of the handler. */
static void enter_handler(Stop *stop, Tracee *tracee)
{
    if (tracee->tid == stop->tracer->held.tid)
        stop->tracer->held = (Tracee){0};
    tracee_stop_again(stop->pid, tracee, tracee_signal(tracee));
}

Tracee *stop_lend_thread(Stop *stop)
{
    if (stop->tracer->ending)
        return NULL;
    VECTOR_EACH (tracee, &stop->tracees)
        if (tracee->state == TRACEE_STOPPED && tracee->status == STOP_BY_INTERRUPT)
            return tracee;
    VECTOR_EACH (tracee, &stop->tracees) {
        if (tracee->state == TRACEE_STOPPED && tracee_signal(tracee) &&
            signal_is_handled(tracee->tid, tracee_signal(tracee))) {
            enter_handler(stop, tracee);
            return tracee->state == TRACEE_STOPPED && tracee->status == STOP_BY_INTERRUPT ? tracee : NULL;
        }
    }
    return NULL;
}

typedef struct {
    StoppedWork *work;
    void *context;
    uint64_t *pause;
} Request;

static Error *borrow(Stop *stop, const Request *request)
{
    uint64_t start = system_nanoseconds(CLOCK_MONOTONIC);
    stop->borrowers++;
    Error *error = request->work(stop, &stop->threads, request->context);
    stop->borrowers--;
    *request->pause = system_nanoseconds(CLOCK_MONOTONIC) - start;
    return error;
}

static Error *perform(Tracer *tracer, void *argument)
{
    const Request *request = argument;
    if (tracer->stop)
        return borrow(tracer->stop, request);
    Stop stop = {.tracer = tracer,
                 .pid = target_pid(tracer->target),

                 .start = system_nanoseconds(CLOCK_MONOTONIC)};
    Error *error = stop_all(&stop);
    tracer->stop = &stop;
    if (!error)
        error = request->work(&stop, &stop.threads, request->context);
    stop_release(&stop);
    tracer->stop = NULL;
    *request->pause = stop.pause;
    free(stop.tracees.items);
    free(stop.threads.items);
    index_deinit(&stop.seen);
    return error;
}

Error *tracer_while_stopped(Tracer *tracer, StoppedWork *work, void *context, uint64_t *pause_nanoseconds)
{
    return perform(tracer, &(Request){work, context, pause_nanoseconds});
}

Error *target_while_stopped(const Target *target, StoppedWork *work, void *context, uint64_t *pause_nanoseconds)
{
    *pause_nanoseconds = 0;
    return tracer_run(target, (Interests){0}, perform, &(Request){work, context, pause_nanoseconds});
}
