/* A stop makes a large write to a pipe or socket return short. The kernel does not tell whether a running thread is
 * inside one, but such a thread keeps blocking in it. So one that may be is watched for a moment before it is stopped.
 */
#pragma once

#include "target/task.h"

/* Start from zeros. */
typedef struct {
    bool transfers;         /* it has been seen in one, and is not stopped while it runs */
    bool is_known;          /* it has been watched since it last changed its pace */
    bool was_brisk;         /* it took many short turns on a processor */
    uint64_t stirred;       /* when it last ran */
    unsigned glimpses;      /* after how many different turns it was seen not to be blocked */
    uint64_t glimpsed_turn; /* the last of those */
} Habits;

/* For each probe, with what the thread has used since the last. Returns whether it has to be watched. */
bool habits_update(Habits *habits, Schedule used, uint64_t now);

typedef struct {
    Task *task;
    Habits *habits;
    Schedule first; /* zeros at the start */
} Watched;

/* Until each has blocked or run for a while. One that gets too little of a processor for that within a second stays
 * unknown. */
void transfers_watch(Watched *threads, size_t count);

/* For a thread that is seen blocked; `state` is its letter in /proc. */
void habits_observe(Habits *habits, const Task *task, const Call *call, char state);
