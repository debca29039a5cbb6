/* The table of threads that blocks refer to, and what happens when a thread starts and ends. */
#pragma once

#include "layout/record.h"

void threads_init(void);

/* Registers the calling thread, unless that has been done. */
void threads_register(void);

void threads_after_fork(void);

/* The thread's ID and its name now, or when it ended. Whatever is not known is left as zero. */
void threads_describe(uint32_t number, int *tid, char name[THREAD_NAME_BYTES]);
void threads_describe_self(int *tid, char name[THREAD_NAME_BYTES]);

/* Whether the address is known to be on a stack: the main thread's, or the calling thread's above this call. */
bool threads_on_stack(Address address);

/* Tells the size of the calling thread's stack, which ends a little above its thread pointer. */
void threads_note_stack(size_t size);

/* Visits the process's other threads, registered or not. False if /proc does not list them. */
bool threads_each_other(void (*visit)(int tid, void *context), void *context);
