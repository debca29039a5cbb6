/* Runs the steps of a crash report on a stack of their own, so that none can keep the rest from running. */
#pragma once

#include "base/compiler.h"

/* Calls `work`, in which steps may be attempted. One thread at a time, with the program's signals blocked. If the
 * process is `dying`, it is killed in the end should even the interruption of a step fail. */
void attempts_run(void (*work)(void), bool dying);

/* Returns false if the step faulted, or took more than `seconds`, unless that is 0. Attempts may nest; the outermost
 * sets the time. */
bool attempt(void (*step)(void *), void *argument, unsigned seconds);

/* For the signal handler. If the thread is in a step, it gives that up and does not return. */
void attempt_give_up(void);
