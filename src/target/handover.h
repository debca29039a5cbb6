/* What only the debugger that holds a process can read of it, and hands over in a file. docs/gdb.md has the form. */
#pragma once

#include <signal.h>

#include "target/stop.h"

typedef struct {
    ThreadList threads;
    VECTOR(uint64_t) words; /* of all vector registers */
    int signalled_tid;      /* 0: no thread is taking a signal */
    siginfo_t signal;
} Handover;

/* It must be deinitialized even after an error. */
Error *handover_read(const char *path, Handover *handover);
void handover_deinit(Handover *handover);

/* Fails unless it has every living thread of the target, and a debugger holds them all. */
Error *handover_check(const Handover *handover, const Target *target);
