/* A copy-on-write child of a process, which keeps its private memory as it was at one moment. The child runs none of
 * the program's code, has no descriptors, sends no SIGCHLD, is the first for the OOM killer, and ends if we do. */
#pragma once

#include "target/inject_x86_64.h"

typedef struct {
    Target *target; /* NULL if there is none */
    int pid;
    long inner_pid; /* as its parent knows it */
} Fork;

/* Refuses if the machine or the cgroup could not bear every page being copied, or if the call could harm the process.
 * `own_bytes` is what we mean to copy ourselves. */
Error *fork_check(int pid, uint64_t own_bytes);

/* The fork must be destroyed even after an error. */
Error *fork_create(const CallSite *site, Fork *fork);

/* If not, what was read from it may be zeros. */
bool fork_is_whole(const Fork *fork);

/* Ends it, and stops the process for another moment to have it reaped. Returns for how many nanoseconds. */
uint64_t fork_destroy(Tracer *tracer, Fork *fork);
