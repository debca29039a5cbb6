#include "target/thread_x86_64.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

/* The kernel's ERESTARTNOHAND: start again, unless a handler runs first. */
enum { RESTART_WITHOUT_HANDLER = 514, FIRST_RESTART_CODE = 512, LAST_RESTART_CODE = 516 };

TargetThread thread_from_saved(int tid, const void *saved)
{
    struct user_regs_struct user;
    memcpy(&user, saved, sizeof user);
    /* A thread that was only passing through a call is not waiting in it. */
    long result = (long)user.rax;
    bool waiting = (long)user.orig_rax >= 0 && (result == -EINTR || result == -ENOSYS ||
                                                (result <= -FIRST_RESTART_CODE && result >= -LAST_RESTART_CODE));
    return (TargetThread){
        .tid = tid,
        .registers = {{user.rax, user.rdx, user.rcx, user.rbx, user.rsi, user.rdi, user.rbp, user.rsp, user.r8, user.r9,
                       user.r10, user.r11, user.r12, user.r13, user.r14, user.r15, user.rip},
                      (1U << REGISTER_COUNT) - 1},
        .thread_pointer = user.fs_base,
        .call = {waiting ? (long)user.orig_rax : NO_CALL, {user.rdi, user.rsi, user.rdx, user.r10, user.r8, user.r9}}};
}

bool thread_save(int tid, void *saved)
{
    return ptrace(PTRACE_GETREGS, tid, NULL, saved) == 0;
}

bool thread_capture(int tid, bool interrupted, TargetThread *thread)
{
    struct user_regs_struct user;
    if (!thread_save(tid, &user))
        return false;
    if (interrupted && (long)user.rax == -EINTR && call_may_start_again((long)user.orig_rax))
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), -(long)RESTART_WITHOUT_HANDLER);
    *thread = thread_from_saved(tid, &user);
    return true;
}

size_t thread_read_vectors(int tid, uint64_t state[MAX_VECTOR_STATE_BYTES / sizeof(uint64_t)])
{
    struct iovec part = {state, MAX_VECTOR_STATE_BYTES};
    bool read = ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &part) == 0 ||
                ptrace(PTRACE_GETREGSET, tid, NT_PRFPREG, &part) == 0;
    return read ? part.iov_len : 0;
}
