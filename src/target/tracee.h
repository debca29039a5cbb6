/* One thread under ptrace. Its stops are only peeked at: once reaped, a stop's signal would be lost if we died. */
#pragma once

#include <signal.h>
#include <sys/ptrace.h>

#include "base/compiler.h"

typedef enum { TRACEE_RUNNING, TRACEE_STOPPED, TRACEE_GONE } TraceeState;

typedef struct {
    int tid;
    TraceeState state;
    int status; /* of its stop: the ptrace event, shifted by 8, and a signal */
} Tracee;

enum { ANY_TRACEE = 0, STOP_BY_INTERRUPT = PTRACE_EVENT_STOP << 8 | SIGTRAP, STOP_AT_CALL = SIGTRAP | 0x80 };

/* From what waitid has told of it. */
Tracee tracee_of(const siginfo_t *news);

/* Does not wait. A thread that has ended is reaped, unless it is the main one of `pid`. For ANY_TRACEE the answer has
 * no ID if all are running, or none is left. */
Tracee tracee_peek(int pid, int tid);

/* Sleeps between two peeks, for longer each time. `*nap` starts at zero. */
void tracee_nap(long *nap);

/* Waits until it is no longer running. Returns whether it has stopped, and not at its end. */
bool tracee_await(int pid, Tracee *tracee);

/* Lets it take the signal, which may be 0, and stops it again before it runs any instruction. */
void tracee_stop_again(int pid, Tracee *tracee, int signal);

/* The thread or process that it has just started, if it is in the stop for that; or else 0. */
int tracee_new_child(const Tracee *tracee);

static inline int tracee_event(const Tracee *tracee)
{
    return tracee->status >> 8;
}

/* The signal that it is about to take, or 0. */
static inline int tracee_signal(const Tracee *tracee)
{
    return tracee->status < NSIG ? tracee->status : 0;
}

/* The signal for which its whole process stands still, as after Ctrl-Z, or 0. */
static inline int tracee_suspension(const Tracee *tracee)
{
    return tracee_event(tracee) == PTRACE_EVENT_STOP && tracee->status != STOP_BY_INTERRUPT ? tracee->status & 0xff : 0;
}

/* Both let it go on as it would have without us: it takes its signal, and stays suspended. */
void tracee_resume(const Tracee *tracee);
void tracee_detach(const Tracee *tracee);
