/* Halts every other thread of a process that is ending, and shows where they are. It needs no ptrace. They never run
 * again, since they would see the calls that it interrupted fail or come up short. */
#pragma once

#include <ucontext.h>

#include "agent/agent.h"

typedef struct HaltedThread {
    const ucontext_t *context;
    const Self *self;
    struct HaltedThread *next;
} HaltedThread;

/* False if some thread could not be found or did not stop. Call it only once. */
bool halt_others(const HaltedThread **threads);
