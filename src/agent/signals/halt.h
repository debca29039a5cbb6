/* Halts every other thread of a process that is ending, and shows where they are. It needs no ptrace. */
#pragma once

#include <ucontext.h>

#include "agent/agent.h"

typedef struct HaltedThread {
    const ucontext_t *context;
    const Self *self;
    struct HaltedThread *next;
} HaltedThread;

/* False if some thread could not be found or did not stop. Call halt_release in either case, and this only once. */
bool halt_others(const HaltedThread **threads);

/* A thread whose system call was interrupted stays halted, since it would otherwise see an EINTR that we caused. */
void halt_release(void);
