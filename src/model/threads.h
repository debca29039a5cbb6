/* What every thread of a target is doing. Strings are owned, and NULL where unknown. */
#pragma once

#include "model/finding.h"

typedef struct {
    int tid;
    char *name;
    const char *state; /* static */
    char *call;
    int descriptor; /* or -1 */
    char *waits_on;
    size_t stack; /* a place in `stacks` */
} Thread;

typedef struct {
    int pid;
    char *program;
    bool truncated;
    VECTOR(Thread) threads;
    VECTOR(CallStack) stacks; /* each distinct one once */
    size_t stopped;           /* how many threads had to be stopped */
    TextList notes;
} ThreadReport;

void thread_report_deinit(ThreadReport *report);
