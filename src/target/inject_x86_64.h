/* Makes a system call in a stopped process. The thread runs a few instructions that we put into padding, and which end
 * by restoring its registers and signal mask, so that it carries on even if we are killed meanwhile. */
#pragma once

#include "target/stop.h"

typedef struct {
    const Tracer *tracer;
    const ThreadList *threads;
    const MappingList *mappings;
    Tracee *thread; /* from stop_lend_thread */
} CallSite;

typedef struct {
    long result;
    int child; /* of a clone, by its ID in our namespace; else 0 */
} Injected;

/* The call must not return zero to the thread. The child of a clone runs none of the
 * program's code: it drops its descriptors, takes the name "inquest-copy", and is left stopped at its call to exit. */
Error *inject_call(const CallSite *site, const Call *call, Injected *done);
