#include "target/events.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/index.h"
#include "base/system.h"
#include "target/fate.h"
#include "target/proc.h"
#include "target/thread_x86_64.h"
#include "target/traps_x86_64.h"

bool tracer_follows(const Tracer *tracer)
{
    return tracer->interests.ending || tracer->interests.signals || tracer->interests.is_breakpoint;
}

long tracer_options(const Tracer *tracer)
{
    return (tracer_follows(tracer) ? PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC : 0) |
           (tracer->interests.ending ? PTRACE_O_TRACEEXIT : 0) |
           (tracer->interests.is_breakpoint ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACESYSGOOD : 0);
}

/* Seizing, unlike attaching, sends no signal, so a process whose tracer dies just carries on. */
int tracer_seize(const Tracer *tracer, int tid)
{
    if (ptrace(PTRACE_SEIZE, tid, NULL, tracer_options(tracer)) == 0)
        return 0;
    int code = errno;
    return proc_status_number(tid, "TracerPid") == gettid() ? 0 : code;
}

/* A thread that is not yet seized may start another, so go on until a round has had to seize none. */
static Error *seize_all(const Tracer *tracer)
{
    int pid = target_pid(tracer->target);
    CLEANUP(index_deinit) Index seen = {0};
    Error *error = NULL;
    for (bool more = true; more && !error;) {
        more = false;
        IdList ids = proc_threads(pid);
        for (size_t i = 0; i < ids.count && !error; i++) {
            int tid = ids.items[i];
            size_t place = seen.count;
            if (index_intern(&seen, (uint64_t)tid, place) != place || proc_status_number(tid, "TracerPid") == gettid())
                continue;
            int code = tracer_seize(tracer, tid);
            more = true;
            error = code && proc_is_alive(tid) ? proc_explain_refusal(pid, "attach to process", code) : NULL;
        }
        free(ids.items);
    }
    return error;
}

static EventKind kind_of(Fate fate)
{
    return fate == FATE_CRASHES ? EVENT_CRASH : fate == FATE_EXITS ? EVENT_EXIT : EVENT_NONE;
}

bool tracer_is_stranger(const Tracer *tracer, int tid)
{
    return tgkill(target_pid(tracer->target), tid, 0) != 0 && errno == ESRCH && proc_is_alive(tid);
}

/* Either the parent or the child may be seen first. */
static bool has_child(const Tracer *tracer, const Tracee *tracee)
{
    int child = tracee_event(tracee) == PTRACE_EVENT_STOP ? tracee->tid : tracee_new_child(tracee);
    return child && tracer_is_stranger(tracer, child);
}

/* What the stop means, whether or not that is of interest. */
static Event event_of(Tracer *tracer, const Tracee *tracee)
{
    int pid = target_pid(tracer->target);
    Event event = {.tid = tracee->tid};
    unsigned long status;
    if (tracee_event(tracee) == PTRACE_EVENT_EXEC)
        tracer->replacing = false;
    if (tracer->interests.is_breakpoint && has_child(tracer, tracee)) {
        event.kind = EVENT_CHILD;
    } else if (tracee_signal(tracee) && ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &event.signal) == 0) {
        Fate fate = fate_by_signal(pid, tracee->tid, &event.signal);
        event.kind = fate == FATE_LIVES ? EVENT_SIGNAL : kind_of(fate);
        event.status = event.signal.si_signo;
    } else if (tracee_event(tracee) == PTRACE_EVENT_EXIT && !tracer->ending && !tracer->replacing &&
               ptrace(PTRACE_GETEVENTMSG, tracee->tid, NULL, &status) == 0) {
        Fate fate = fate_by_exit(pid, tracee->tid, event.status = (int)status, &event.tid);
        tracer->replacing = fate == FATE_REPLACED;
        event.kind = kind_of(fate);
    }
    return event;
}

static bool is_wanted(const Tracer *tracer, const Event *event)
{
    int number = event->signal.si_signo;
    if (event->kind == EVENT_CHILD)
        return true;
    return event->kind != EVENT_NONE && !tracer->ending &&
           ((event->kind != EVENT_SIGNAL && tracer->interests.ending) ||
            (number && (tracer->interests.signals >> (number - 1) & 1)));
}

bool tracer_sees_leaving(Tracer *tracer, const Tracee *tracee)
{
    return tracee_event(tracee) == PTRACE_EVENT_EXIT && !tracer->ending && event_of(tracer, tracee).kind == EVENT_NONE;
}

/* A traced thread is woken even by a signal that it ignores. A call with a timeout keeps its EINTR: if it started again
 * for each of a stream of such signals, it would never end. */
static void undo_wakening(const Tracer *tracer, const Tracee *tracee)
{
    TargetThread thread;
    if (tracee->status == STOP_BY_INTERRUPT ||
        (tracee_signal(tracee) && thread_capture(tracee->tid, false, &thread) &&
         call_may_start_again(thread.call.number) && call_resumes_exactly(tracer->target, &thread.call)))
        thread_capture(tracee->tid, true, &thread);
}

/* The first process of a PID namespace cannot die of its fault while it is traced. A clone may be no thread. */
static void pass_on(const Tracer *tracer, const Tracee *tracee, EventKind kind)
{
    undo_wakening(tracer, tracee);
    if (kind == EVENT_CRASH || (tracee_event(tracee) == PTRACE_EVENT_STOP && tracer_is_stranger(tracer, tracee->tid)))
        tracee_detach(tracee);
    else
        tracee_resume(tracee);
}

void tracer_let_go(Tracer *tracer, const Tracee *tracee)
{
    if (!tracer_follows(tracer)) {
        tracee_detach(tracee);
        return;
    }
    Event event = event_of(tracer, tracee);
    bool reported = tracee->tid == tracer->held.tid;
    if (reported)
        tracer->held = (Tracee){0};
    if ((reported && event.kind != EVENT_CHILD) || !is_wanted(tracer, &event))
        pass_on(tracer, tracee, event.kind);
}

static void let_go_of_held(Tracer *tracer)
{
    Tracee held = tracer->held;
    if (held.tid)
        tracer_let_go(tracer, &held);
}

/* The parent learns of the end only once we have reaped it. If that is us, child_wait does. */
static void note_end(Tracer *tracer)
{
    if (!tracer->interests.child)
        waitpid(target_pid(tracer->target), NULL, WNOHANG | __WALL);
    tracer->gone = true;
}

typedef enum { FOUND_NOTHING, FOUND_ROUTINE, FOUND_EVENT } Found;

/* Deals with one stop or end. The stop of an event is left as it is, so it is found again until it is let go. */
static Found take_turn(Tracer *tracer, bool with_signals, Event *event, Tracee *tracee)
{
    int pid = target_pid(tracer->target);
    Child *child = tracer->interests.child;
    *event = (Event){.kind = EVENT_GONE};
    if (!tracer_follows(tracer))
        tracer->gone = child ? child_has_ended(child) : target_has_ended(tracer->target);
    if (tracer->gone || !tracer_follows(tracer))
        return tracer->gone ? FOUND_EVENT : FOUND_NOTHING;
    *tracee = tracee_peek(pid, ANY_TRACEE);
    if (tracee->state == TRACEE_GONE && (tracee->tid == pid || tracee->tid == ANY_TRACEE))
        note_end(tracer);
    if (tracee->state != TRACEE_STOPPED)
        return tracee->state == TRACEE_RUNNING ? FOUND_NOTHING : FOUND_ROUTINE;
    bool is_hit = trap_take_back(tracer, tracee);
    *event = event_of(tracer, tracee);
    if (is_hit || (tracer->interests.is_breakpoint && tracee_event(tracee) == PTRACE_EVENT_EXEC)) {
        *event = (Event){is_hit ? EVENT_BREAKPOINT : EVENT_EXEC, tracee->tid, {0}, 0};
        tracer->has_new_program |= !is_hit;
        if (!is_hit)
            tracee_stop_again(pid, tracee, 0); /* its own stop has been reaped */
        return tracee->state == TRACEE_STOPPED ? FOUND_EVENT : FOUND_ROUTINE;
    }
    if (is_wanted(tracer, event) && (with_signals || event->kind != EVENT_SIGNAL))
        return FOUND_EVENT;
    pass_on(tracer, tracee, event->kind);
    if (child && tracee->tid == pid && tracee_suspension(tracee))
        child_follow_stop(child, tracee_suspension(tracee));
    return FOUND_ROUTINE;
}

/* Each stop of a tracee sends us SIGCHLD. */
static void doze(const Tracer *tracer, uint64_t timeout)
{
    sigset_t wakers;
    sigemptyset(&wakers);
    sigaddset(&wakers, SIGCHLD);
    if (tracer->interests.child)
        sigfillset(&wakers);
    siginfo_t info;
    timeout = min_u64(timeout, NANOSECONDS - 1);
    if (sigtimedwait(&wakers, &info, &(struct timespec){.tv_nsec = (long)timeout}) > 0 && tracer->interests.child)
        child_take_signal(tracer->interests.child, &info);
}

Event tracer_next(Tracer *tracer, uint64_t timeout)
{
    let_go_of_held(tracer);
    for (uint64_t start = system_nanoseconds(CLOCK_MONOTONIC);;) {
        Event event;
        Tracee tracee = {0};
        Found found = tracer->has_new_program ? FOUND_EVENT : take_turn(tracer, true, &event, &tracee);
        if (found == FOUND_EVENT) {
            event = tracer->has_new_program ? (Event){.kind = EVENT_EXEC} : event;
            tracer->has_new_program = false;
            tracer->held = tracee;
            tracer->ending |= event.kind == EVENT_CRASH || event.kind == EVENT_EXIT || event.kind == EVENT_GONE;
            return event;
        }
        uint64_t elapsed = system_nanoseconds(CLOCK_MONOTONIC) - start;
        doze(tracer, found == FOUND_NOTHING && elapsed < timeout ? timeout - elapsed : 0);
        if (elapsed >= timeout)
            return (Event){.kind = EVENT_NONE};
    }
}

typedef struct {
    void (*job)(void *);
    void *context;
    pthread_t tracer;
    atomic_bool done;
} Errand;

static void *run_errand(void *argument)
{
    Errand *errand = argument;
    errand->job(errand->context);
    errand->done = true;
    pthread_kill(errand->tracer, SIGCHLD);
    return NULL;
}

void tracer_meanwhile(Tracer *tracer, void (*job)(void *), void *context)
{
    let_go_of_held(tracer);
    Errand errand = {job, context, pthread_self(), false};
    pthread_t helper;
    if ((!tracer_follows(tracer) && !tracer->interests.child) ||
        pthread_create(&helper, NULL, run_errand, &errand) != 0) {
        job(context);
        return;
    }
    Event event;
    Tracee tracee;
    for (Found found; !errand.done && (found = take_turn(tracer, false, &event, &tracee)) != FOUND_EVENT;)
        doze(tracer, found == FOUND_NOTHING ? NANOSECONDS : 0);
    pthread_join(helper, NULL);
}

typedef struct {
    Tracer tracer;
    TracerWork *work;
    void *context;
    int tid;
} Run;

/* When this thread ends, the kernel lets go of all its tracees without having to stop them. */
static void *trace(void *argument)
{
    Run *run = argument;
    run->tid = gettid();
    Error *error = tracer_follows(&run->tracer) ? seize_all(&run->tracer) : NULL;
    error = error ? error : run->work(&run->tracer, run->context);
    let_go_of_held(&run->tracer);
    return error;
}

Error *tracer_run(const Target *target, Interests interests, TracerWork *work, void *context)
{
    Run run = {{.target = target, .interests = interests}, work, context, 0};
    sigset_t held_off, mask;
    sigemptyset(&held_off);
    for (const int *number = (const int[]){SIGTSTP, SIGTTIN, SIGTTOU, SIGCHLD, 0}; *number; number++)
        sigaddset(&held_off, *number);
    pthread_sigmask(SIG_BLOCK, &held_off, &mask);
    if (tracer_follows(&run.tracer))
        signal(SIGCHLD, SIG_DFL); /* if it were ignored, none would be sent */
    child_wait_hold();
    pthread_t thread;
    void *error = NULL;
    int code = pthread_create(&thread, NULL, trace, &run);
    if (code == 0)
        pthread_join(thread, &error);
    for (long nap = 0; code == 0 && tgkill(getpid(), run.tid, 0) == 0;) /* the join comes before the letting go */
        tracee_nap(&nap);
    child_wait_release();
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return code ? error_create(code, "cannot start a thread") : error;
}
