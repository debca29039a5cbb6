/* Halts every other thread of a process that is ending, and shows where they are. It needs no ptrace. */
#pragma once

#include <ucontext.h>

#include "agent/agent.h"

typedef struct HaltedThread {
    const ucontext_t *context;
    const Self *self;
    struct HaltedThread *next;
    int tid;
    char name[THREAD_NAME_BYTES];
} HaltedThread;

#define HALT_UNKNOWN SIZE_MAX

/* Returns how many threads did not stop, or HALT_UNKNOWN if they cannot be listed. */
size_t halt_others(const HaltedThread **threads);

/* Lets them run again. They see the calls that were interrupted fail or come up short, so only a process that has
 * crashed may do this. */
void halt_release(void);
