#include "target/tracee.h"

#include <sched.h>
#include <sys/wait.h>
#include <time.h>

#include "target/proc.h"

enum { FIRST_NAP_NANOSECONDS = 10000, LONGEST_NAP_NANOSECONDS = 1000000 };

Tracee tracee_of(const siginfo_t *news)
{
    return (Tracee){news->si_pid, news->si_code == CLD_TRAPPED ? TRACEE_STOPPED : TRACEE_GONE, news->si_status};
}

Tracee tracee_peek(int pid, int tid)
{
    const int flags = WSTOPPED | WEXITED | WNOHANG | __WALL | __WNOTHREAD;
    siginfo_t info = {0};
    if (waitid(tid == ANY_TRACEE ? P_ALL : P_PID, (id_t)tid, &info, flags | WNOWAIT) != 0)
        return (Tracee){tid, TRACEE_GONE, 0};
    if (info.si_pid == 0) /* a main thread that ends is not reported until the others do */
        return (Tracee){tid, tid == pid && !proc_is_alive(tid) ? TRACEE_GONE : TRACEE_RUNNING, 0};
    Tracee tracee = tracee_of(&info);
    /* An exec waits for the other threads to be reaped, and ptrace refuses its new ID until that stop has been. */
    if (tracee.state == TRACEE_GONE ? tracee.tid != pid : tracee_event(&tracee) == PTRACE_EVENT_EXEC)
        waitid(P_PID, (id_t)tracee.tid, &info, flags);
    return tracee;
}

void tracee_nap(long *nap)
{
    *nap = *nap ? (long)min_u64(2 * (uint64_t)*nap, LONGEST_NAP_NANOSECONDS) : FIRST_NAP_NANOSECONDS;
    nanosleep(&(struct timespec){.tv_nsec = *nap}, NULL);
}

bool tracee_await(int pid, Tracee *tracee)
{
    enum { QUICK_LOOKS = 20 };
    long nap = 0;
    for (int looks = 0; (*tracee = tracee_peek(pid, tracee->tid)).state == TRACEE_RUNNING; looks++)
        looks < QUICK_LOOKS ? (void)sched_yield() : tracee_nap(&nap);
    return tracee->state == TRACEE_STOPPED && tracee_event(tracee) != PTRACE_EVENT_EXIT;
}

void tracee_stop_again(int pid, Tracee *tracee, int signal)
{
    ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
    ptrace(PTRACE_CONT, tracee->tid, NULL, (long)signal);
    tracee_await(pid, tracee);
}

int tracee_new_child(const Tracee *tracee)
{
    int event = tracee_event(tracee);
    unsigned long child = 0;
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE)
        ptrace(PTRACE_GETEVENTMSG, tracee->tid, NULL, &child);
    return (int)child;
}

void tracee_resume(const Tracee *tracee)
{
    ptrace(tracee_suspension(tracee) ? PTRACE_LISTEN : PTRACE_CONT, tracee->tid, NULL, (long)tracee_signal(tracee));
}

void tracee_detach(const Tracee *tracee)
{
    ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee_signal(tracee));
}
