#include "target/thread_x86_64.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

/* The kernel's ERESTARTNOHAND: start again, unless a handler runs first. */
enum { RESTART_WITHOUT_HANDLER = 514 };

/* Those that have done nothing when they fail so. A second connect would fail otherwise, and close has closed. */
static bool may_start_again(uint64_t call)
{
    static const uint16_t calls[] = {
        SYS_epoll_wait,   SYS_epoll_pwait,    SYS_epoll_pwait2, SYS_semop,   SYS_semtimedop, SYS_rt_sigtimedwait,
        SYS_io_getevents, SYS_io_uring_enter, SYS_accept,       SYS_accept4, SYS_read,       SYS_readv,
        SYS_recvfrom,     SYS_recvmsg,        SYS_recvmmsg,     SYS_write,   SYS_writev,     SYS_sendto,
        SYS_sendmsg,      SYS_sendmmsg,       SYS_sendfile,     SYS_splice};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i] == call)
            return true;
    return false;
}

bool thread_capture(int tid, bool interrupted, TargetThread *thread)
{
    struct user_regs_struct user;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &user) != 0)
        return false;
    if (interrupted && (long)user.rax == -EINTR && may_start_again(user.orig_rax))
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), -(long)RESTART_WITHOUT_HANDLER);
    *thread = (TargetThread){
        .tid = tid,
        .registers = {{user.rax, user.rdx, user.rcx, user.rbx, user.rsi, user.rdi, user.rbp, user.rsp, user.r8, user.r9,
                       user.r10, user.r11, user.r12, user.r13, user.r14, user.r15, user.rip},
                      (1U << REGISTER_COUNT) - 1},
        .thread_pointer = user.fs_base};
    return true;
}

size_t thread_read_vectors(int tid, uint64_t state[MAX_VECTOR_STATE_BYTES / sizeof(uint64_t)])
{
    struct iovec part = {state, MAX_VECTOR_STATE_BYTES};
    bool read = ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &part) == 0 ||
                ptrace(PTRACE_GETREGSET, tid, NT_PRFPREG, &part) == 0;
    return read ? part.iov_len : 0;
}
