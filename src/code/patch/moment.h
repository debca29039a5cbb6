/* The moment at which a process is changed: all its threads stand still under our ptrace. */
#pragma once

#include "stacks/subject.h"

/* Fails for a core, and for a process that a debugger holds. */
Error *moment_check(const Subject *subject);

/* Marks the reason as one that may be gone when the threads have run a little. Returns it. */
Error *moment_unfit(Error *reason);

/* As subject_hold, but after such a reason it lets the process run and tries again, for about a second. */
Error *moment_hold(Subject *subject, SubjectWork *work, void *context);

/* Drops what was learnt of memory and stacks. Call it before a change is worked out, and after it is made. */
void moment_forget(Subject *subject);

/* A thread's frames, with their registers. */
typedef struct {
    SubjectThread *thread;
    Unwound unwound;
    RegisterList states;
} ThreadTrace;

ThreadTrace thread_trace(Subject *subject, SubjectThread *thread);
void thread_trace_deinit(ThreadTrace *trace);

/* Where a register of a frame is now. */
typedef struct {
    SubjectThread *thread;
    unsigned number;
    Address address; /* 0: in the thread itself */
} RegisterHome;

Error *register_home_find(Subject *subject, const ThreadTrace *trace, size_t frame, unsigned number,
                          RegisterHome *home);

/* "$rbx of thread 412, saved at 0x7ffc1e40". The caller frees it. */
char *describe_register_home(const RegisterHome *home);

Error *register_home_write(Subject *subject, const RegisterHome *home, uint64_t value);
