/* Stops every thread of a process for a moment. It loses no signal and is never left stopped, even if we are killed. A
 * blocking call that has done part of its work, such as a large write, returns short; nothing can undo that. */
#pragma once

#include "target/events.h"
#include "target/thread_x86_64.h"

typedef VECTOR(TargetThread) ThreadList;

typedef struct Stop Stop;
typedef Error *StoppedWork(Stop *stop, const ThreadList *threads, void *context);

/* Whether the reason is a thread that did not stop in time. */
bool error_is_late_stop(const Error *error);

/* Lets the process go before the work has returned. */
void stop_release(Stop *stop);

/* Stops it again after that, which needs a tracer that follows it. After an error it runs on. */
Error *stop_renew(Stop *stop);

/* Their registers are those from the start of the stop. */
const ThreadList *stop_threads(const Stop *stop);

/* NULL unless that thread is held. */
Tracee *stop_tracee(Stop *stop, int tid);

/* They hold from the end of this stop on. */
void stop_set_interests(Stop *stop, Interests interests);

/* Calls `work` on another thread, which may use ptrace, and tells how long the process stood still. */
Error *target_while_stopped(const Target *target, StoppedWork *work, void *context, uint64_t *pause_nanoseconds);

/* The same from within the event loop, on its thread. */
Error *tracer_while_stopped(Tracer *tracer, StoppedWork *work, void *context, uint64_t *pause_nanoseconds);

/* With this, tracer_while_stopped works within the stop, and leaves it in force. */
Tracer *stop_tracer(Stop *stop);

/* A thread in which a system call can be made, or NULL: none can if the process is suspended or about to end. */
Tracee *stop_lend_thread(Stop *stop);
