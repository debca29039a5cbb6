/* What /proc tells of one thread without stopping it. Reading a file that is kept open costs a tenth of opening it, and
 * can never be about a later thread with the same ID. */
#pragma once

#include "layout/record.h"
#include "target/calls.h"
#include "unwind/registers_x86_64.h"

typedef enum { TASK_STAT, TASK_SCHEDULE, TASK_CALL, TASK_FILE_COUNT } TaskFile;

typedef struct {
    int folder; /* /proc/PID/task; not owned */
    int tid;
    bool keeps_files;
    int files[TASK_FILE_COUNT];
} Task;

/* In nanoseconds. All zeros if the kernel does not count. */
typedef struct {
    uint64_t on_processor;
    uint64_t in_run_queue;
    uint64_t turns;
} Schedule;

Task task_open(int folder, int tid, bool keeps_files);
void task_close(Task *task);

/* `state` is the letter of /proc. False if the thread has ended. */
bool task_identity(Task *task, char name[THREAD_NAME_BYTES], char *state);

/* False if the thread is gone. */
bool task_schedule(Task *task, Schedule *schedule);

/* Returns whether it is blocked, and then gives its stack pointer and pc too. */
bool task_call(Task *task, Call *call, Registers *registers);
