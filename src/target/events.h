/* The one ptrace event loop. It follows every thread of a process, new ones too and across exec, and passes on signals
 * and job control unchanged. If we are killed at any moment the process runs on, and loses no signal. */
#pragma once

#include "target/spawn.h"
#include "target/target.h"
#include "target/tracee.h"

/* The events to report. With none, the process is traced only while target/stop.h holds it. */
typedef struct {
    bool ending;      /* EVENT_CRASH and EVENT_EXIT */
    uint64_t signals; /* bit N - 1 for signal N */
    Child *child;     /* if the process is ours, it is looked after as by child_wait; else NULL */

    /* Whether we have a breakpoint at an address, or have had since the last stop. With it come the last three events.
     */
    bool (*is_breakpoint)(void *context, Address address);
    void *context;
} Interests;

typedef enum {
    EVENT_NONE,       /* the time is up */
    EVENT_SIGNAL,     /* a thread is about to take one that the process survives */
    EVENT_CRASH,      /* the process is about to end by a signal that leaves a core */
    EVENT_EXIT,       /* or in another way, other than by SIGKILL; one of these two is reported, once */
    EVENT_GONE,       /* it has ended. One that is neither traced nor ours is also gone after exec */
    EVENT_BREAKPOINT, /* the thread is back at its address, as if it had been interrupted there */
    EVENT_CHILD,      /* a new process stands still with our breakpoints in it; see target/offspring.h */
    EVENT_EXEC,       /* it has a new program, and has run none of it */
} EventKind;

typedef struct {
    EventKind kind;
    int tid;          /* the thread that caused it, or 0 if that is not known */
    siginfo_t signal; /* that this thread is taking, or zeros */
    int status;       /* of a crash or exit, as from wait */
} Event;

/* Only the files of target/ change it. */
typedef struct {
    const Target *target;
    Interests interests;
    Tracee held;          /* the thread of the last event, until it is let go */
    bool ending;          /* a crash or exit has been reported */
    bool replacing;       /* an exec is ending the other threads */
    bool has_new_program; /* and EVENT_EXEC is yet to be reported */
    bool gone;
    struct Stop *stop; /* that is in force, or NULL */
} Tracer;

typedef Error *TracerWork(Tracer *tracer, void *context);

/* Calls `work` on another thread, which alone may use the tracer. Afterwards the process is no longer traced. Ctrl-Z
 * waits meanwhile, as it would suspend the process with us. With interests, call it while there is only one thread. */
Error *tracer_run(const Target *target, Interests interests, TracerWork *work, void *context);

/* Lets the process run until an event, or for so many nanoseconds. The event's thread then stands still until the next
 * call, or until the end of a stop; see tracer_while_stopped. */
Event tracer_next(Tracer *tracer, uint64_t timeout);

/* Does something slow, while the process is kept going. Signals are not reported, and a crash or exit waits. The job
 * may run on another thread. */
void tracer_meanwhile(Tracer *tracer, void (*job)(void *), void *context);

/* Whether it stays attached between stops. */
bool tracer_follows(const Tracer *tracer);

/* The rest is for the files of target/. */

/* The ptrace options of its threads. */
long tracer_options(const Tracer *tracer);

/* Makes it our tracee, unless it is already. Returns 0 or an errno. */
int tracer_seize(const Tracer *tracer, int tid);

/* Whether the thread is in the stop at its own end, while the process lives on. It must not be kept there. */
bool tracer_sees_leaving(Tracer *tracer, const Tracee *tracee);

/* Whether it is a process that one of our threads has just started. */
bool tracer_is_stranger(const Tracer *tracer, int tid);

/* Lets a stopped thread go on, unless it has an event that is yet to be reported. */
void tracer_let_go(Tracer *tracer, const Tracee *tracee);
