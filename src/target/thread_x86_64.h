/* The registers of a thread that ptrace has stopped, or that is in a core. */
#pragma once

#include <elf.h>

#include "target/calls.h"
#include "unwind/registers_x86_64.h"

typedef struct {
    int tid;
    Registers registers;
    Address thread_pointer;
    Call call;
} TargetThread;

/* Where glibc keeps a thread's ID, from its thread pointer. */
enum { THREAD_ID_OFFSET = 0x2d0 };

enum { MAX_VECTOR_STATE_BYTES = 16 * KIB, CORE_MACHINE = EM_X86_64, CORE_VECTOR_NOTE = NT_X86_XSTATE };

/* The kernel's results for a call that is to start again: ERESTARTSYS, -NOINTR, -NOHAND and ERESTART_RESTARTBLOCK. */
enum { FIRST_RESTART_CODE = 512, RESTART_ALWAYS = 513, RESTART_WITHOUT_HANDLER = 514, RESTART_BY_BLOCK = 516 };

enum { USER_CODE_SEGMENT = 0x33, USER_DATA_SEGMENT = 0x2b, SYSCALL_BYTES = 2 };

/* From the registers as ptrace and cores give them. */
TargetThread thread_from_saved(int tid, const void *saved);

/* The other way round. Registers that are not known are zeros, except that those of a call hold it. */
void thread_to_saved(const TargetThread *thread, void *saved);

/* Puts other values into that form, as of a thread that is in no call. */
void thread_replace_saved(const Registers *registers, void *saved);

/* Returns false if the thread is gone. `interrupted` says that we stopped it, and no signal did. Some blocking calls
 * would then fail with EINTR; they are made to start again, and so is their timeout. */
bool thread_capture(int tid, bool interrupted, TargetThread *thread);

/* Reads them in that form. Returns false if the thread is gone. */
bool thread_save(int tid, void *saved);

/* A new pc also takes it out of the call that it was in. Returns false if the thread is gone. */
bool thread_change_register(int tid, unsigned number, uint64_t value);

/* Returns how many bytes it has filled. */
size_t thread_read_vectors(int tid, uint64_t state[MAX_VECTOR_STATE_BYTES / sizeof(uint64_t)]);

/* No vector register survives a call, so in a system call they hold only leftovers. */
static inline bool thread_may_use_vectors(const TargetThread *thread)
{
    return thread->call.number < 0;
}
