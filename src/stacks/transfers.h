/* A stop makes a large write to a pipe or socket return short. The kernel does not tell whether a running thread is
 * inside one, but such a thread keeps blocking in it. So one that may be is watched for a moment before it is stopped.
 */
#pragma once

#include "target/task.h"

/* Start from zeros. */
typedef struct {
    bool transfers;   /* it has been seen in one, and is not stopped while it runs */
    bool is_known;    /* it has been watched since it last changed its pace */
    bool was_brisk;   /* it took many short turns on a processor */
    uint64_t stirred; /* when it last ran */
} Habits;

/* For each probe, with what the thread has used since the last. Returns whether it has to be watched. */
bool habits_update(Habits *habits, Schedule used, uint64_t now);

typedef struct {
    Task *task;
    Habits *habits;
    Schedule first; /* zeros at the start */
} Watched;

/* Until each has blocked or run for a while; at most a tenth of a second. */
void transfers_watch(Watched *threads, size_t count);

/* For a thread that is seen blocked. */
void habits_observe(Habits *habits, const Call *call, char state);
