/* The registers of a thread that ptrace has stopped. */
#pragma once

#include "unwind/registers_x86_64.h"

typedef struct {
    int tid;
    Registers registers;
    Address thread_pointer;
} TargetThread;

enum { MAX_VECTOR_STATE_BYTES = 16 * KIB };

/* Returns false if the thread is gone. `interrupted` says that we stopped it, and no signal did. Some blocking calls
 * would then fail with EINTR; they are made to start again, and so is their timeout. */
bool thread_capture(int tid, bool interrupted, TargetThread *thread);

/* Returns how many bytes it has filled. */
size_t thread_read_vectors(int tid, uint64_t state[MAX_VECTOR_STATE_BYTES / sizeof(uint64_t)]);
