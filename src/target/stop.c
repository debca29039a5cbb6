#include "target/stop.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/index.h"
#include "base/system.h"
#include "target/proc.h"

enum { PATIENCE_SECONDS = 2, FIRST_NAP_NANOSECONDS = 10000, LONGEST_NAP_NANOSECONDS = 1000000 };

typedef enum { TRACEE_RUNNING, TRACEE_STOPPED, TRACEE_GONE } TraceeState;

typedef struct {
    int tid;
    TraceeState state;
    int signal; /* that it was about to take */
} Tracee;

struct Stop {
    int pid;
    int only_tid; /* 0: all threads */
    StoppedWork *work;
    void *context;
    uint64_t start;
    uint64_t pause;
    VECTOR(Tracee) tracees;
    Index seen;
    ThreadList threads;
};

/* Seizing, unlike attaching, sends no signal, so a process whose tracer dies just carries on. */
static Error *seize_new_threads(Stop *stop)
{
    IdList ids = stop->only_tid ? (IdList){0} : proc_threads(stop->pid);
    if (stop->only_tid)
        *VECTOR_ADD(&ids) = stop->only_tid;
    Error *error = NULL;
    for (size_t i = 0; i < ids.count && !error; i++) {
        int tid = ids.items[i];
        if (index_intern(&stop->seen, (uint64_t)tid, stop->tracees.count) != stop->tracees.count)
            continue;
        int code = ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0 ? 0 : errno;
        *VECTOR_ADD(&stop->tracees) = (Tracee){.tid = tid, .state = code ? TRACEE_GONE : TRACEE_RUNNING};
        if (!code)
            ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
        else if (proc_is_alive(tid))
            error = proc_explain_refusal(stop->pid, "stop process", code);
    }
    free(ids.items);
    return error;
}

/* The stop is only peeked at: once it was reaped, its signal would be lost if we died. */
static void poll_tracee(Stop *stop, Tracee *tracee)
{
    siginfo_t info = {0};
    bool known = waitid(P_PID, (id_t)tracee->tid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
    if (known && info.si_pid == 0) /* a main thread that ends is not reported until the others do */
        tracee->state = tracee->tid == stop->pid && !proc_is_alive(tracee->tid) ? TRACEE_GONE : TRACEE_RUNNING;
    else if (!known || info.si_code != CLD_TRAPPED)
        tracee->state = TRACEE_GONE;
    else {
        TargetThread thread;
        tracee->signal = info.si_status >> 8 ? 0 : info.si_status;
        bool interrupted = info.si_status == (PTRACE_EVENT_STOP << 8 | SIGTRAP);
        tracee->state = thread_capture(tracee->tid, interrupted, &thread) ? TRACEE_STOPPED : TRACEE_GONE;
        if (tracee->state == TRACEE_STOPPED)
            *VECTOR_ADD(&stop->threads) = thread;
    }
}

static Error *await_stops(Stop *stop)
{
    for (long nap = FIRST_NAP_NANOSECONDS;; nap = (long)min_u64(2 * nap, LONGEST_NAP_NANOSECONDS)) {
        const Tracee *late = NULL;
        VECTOR_EACH (tracee, &stop->tracees) {
            if (tracee->state == TRACEE_RUNNING)
                poll_tracee(stop, tracee);
            late = tracee->state == TRACEE_RUNNING ? tracee : late;
        }
        if (!late)
            return NULL;
        if (system_nanoseconds(CLOCK_MONOTONIC) - stop->start > (uint64_t)PATIENCE_SECONDS * NANOSECONDS)
            return error_create(0,
                                "cannot stop process %d: its thread %d has been in a call that cannot be interrupted "
                                "for %d seconds; try again later",
                                stop->pid, late->tid, PATIENCE_SECONDS);
        nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
    }
}

/* Threads may start meanwhile, so go on until a round finds none. Those that were seized are awaited even after a
 * refusal, as their calls may need to be started again. */
static Error *stop_all(Stop *stop)
{
    for (size_t known = SIZE_MAX; known != stop->tracees.count;) {
        known = stop->tracees.count;
        Error *refusal = seize_new_threads(stop), *delay = await_stops(stop);
        if (refusal)
            error_destroy(delay);
        if (refusal || delay)
            return refusal ? refusal : delay;
    }
    return stop->threads.count ? NULL : proc_explain_refusal(stop->pid, "stop process", ESRCH);
}

void stop_release(Stop *stop)
{
    if (stop->pause)
        return;
    VECTOR_EACH (tracee, &stop->tracees)
        if (tracee->state == TRACEE_STOPPED)
            ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->signal);
    stop->pause = system_nanoseconds(CLOCK_MONOTONIC) - stop->start;
}

/* A thread that never stopped cannot be detached, but the kernel lets it go when its tracer, this thread, ends. */
static void *trace(void *argument)
{
    Stop *stop = argument;
    stop->start = system_nanoseconds(CLOCK_MONOTONIC);
    Error *error = stop_all(stop);
    if (!error)
        error = stop->work(stop, &stop->threads, stop->context);
    stop_release(stop);
    return error;
}

static Error *perform(Stop stop, uint64_t *pause_nanoseconds)
{
    sigset_t suspending, mask; /* Ctrl-Z would suspend the process with us */
    sigemptyset(&suspending);
    sigaddset(&suspending, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &suspending, &mask);

    pthread_t tracer;
    void *error = NULL;
    int code = pthread_create(&tracer, NULL, trace, &stop);
    if (code == 0)
        pthread_join(tracer, &error);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    *pause_nanoseconds = stop.pause;
    free(stop.tracees.items);
    free(stop.threads.items);
    index_deinit(&stop.seen);
    return code ? error_create(code, "cannot start a thread") : error;
}

Error *target_while_stopped(const Target *target, StoppedWork *work, void *context, uint64_t *pause_nanoseconds)
{
    return perform((Stop){.pid = target_pid(target), .work = work, .context = context}, pause_nanoseconds);
}

Error *target_while_thread_stopped(const Target *target, int tid, StoppedWork *work, void *context)
{
    uint64_t pause;
    return perform((Stop){.pid = target_pid(target), .only_tid = tid, .work = work, .context = context}, &pause);
}
