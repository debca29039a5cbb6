#include "target/traps_x86_64.h"

#include <string.h>
#include <sys/user.h>

#include "target/proc.h"
#include "target/thread_x86_64.h"

#define BIT(name) (1UL << (SIG##name - 1))

static int signal_code(const Tracee *tracee)
{
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &info);
    return info.si_code;
}

bool trap_take_back(const Tracer *tracer, Tracee *tracee)
{
    const Interests *interests = &tracer->interests;
    int pid = target_pid(tracer->target);
    struct user_regs_struct user;
    bool is_interrupted = tracee_event(tracee) == PTRACE_EVENT_STOP;
    if (!interests->is_breakpoint || tracee->state != TRACEE_STOPPED ||
        (!is_interrupted && tracee->status != SIGTRAP) || !thread_save(tracee->tid, &user) ||
        !interests->is_breakpoint(interests->context, user.rip - 1))
        return false;
    while (tracee_event(tracee) == PTRACE_EVENT_STOP && proc_has_signal(tracee->tid, "SigPnd", SIGTRAP) &&
           !proc_has_signal(tracee->tid, "SigBlk", SIGTRAP))
        if (ptrace(PTRACE_CONT, tracee->tid, NULL, NULL) != 0 || !tracee_await(pid, tracee))
            return false;
    if (tracee->status != SIGTRAP || signal_code(tracee) != SI_KERNEL)
        return false;
    ptrace(PTRACE_POKEUSER, tracee->tid, offsetof(struct user, regs.rip), user.rip - 1);
    tracee_stop_again(pid, tracee, 0);
    return true;
}

static bool advance(const Target *target, Tracee *tracee, enum __ptrace_request how)
{
    do {
        if (ptrace(how, tracee->tid, NULL, NULL) != 0 || !tracee_await(target_pid(target), tracee))
            return false;
    } while (tracee_event(tracee) == PTRACE_EVENT_STOP); /* an interruption was left over */
    return true;
}

/* An instruction with a repeat prefix takes many steps. The flags that a thread pushes must not have ours. */
static void step_without_signals(const Target *target, Tracee *tracee, Address pc, const uint8_t code[2])
{
    enum { PUSH_FLAGS = 0x9c, STEP_FLAG = 0x100, REPEAT = 0xf3, REPEAT_WHILE_UNEQUAL = 0xf2 };
    struct user_regs_struct user;
    do {
        if (!advance(target, tracee, PTRACE_SINGLESTEP) || tracee->status != SIGTRAP || signal_code(tracee) <= 0 ||
            signal_code(tracee) == SI_KERNEL || !thread_save(tracee->tid, &user))
            return;
    } while (user.rip == pc && (code[0] == REPEAT || code[0] == REPEAT_WHILE_UNEQUAL || code[1] == REPEAT));
    if (code[0] == PUSH_FLAGS)
        ptrace(PTRACE_POKEDATA, tracee->tid, user.rsp,
               ptrace(PTRACE_PEEKDATA, tracee->tid, user.rsp, NULL) & ~STEP_FLAG);
    tracee_stop_again(target_pid(target), tracee, 0);
}

/* A signal that a fault raises must not be blocked, or the kernel takes its handler away. */
void trap_step(const Target *target, Tracee *tracee)
{
    struct user_regs_struct user;
    uint8_t code[2] = {0};
    uint64_t mask, others = ~(BIT(TRAP) | BIT(SEGV) | BIT(BUS) | BIT(ILL) | BIT(FPE) | BIT(SYS));
    if (!thread_save(tracee->tid, &user) || ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof mask, &mask) != 0)
        return;
    target_read(target, user.rip, code, sizeof code);
    uint64_t meanwhile = (mask | others) & ~BIT(TRAP);
    ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof meanwhile, &meanwhile);
    if (code[0] == 0x0f && code[1] == 0x05)
        advance(target, tracee, PTRACE_SYSCALL);
    else
        step_without_signals(target, tracee, user.rip, code);
    ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof mask, &mask);
}

bool trap_imitate(int tid, const uint8_t code[MAX_IMITATED_BYTES])
{
    enum { PUSH = 0x50, UPPER_REGISTERS = 0x41 };
    static const uint8_t landing_pad[] = {0xf3, 0x0f, 0x1e, 0xfa};
    struct user_regs_struct user;
    if (!thread_save(tid, &user))
        return false;
    const uint64_t values[] = {user.rax, user.rcx, user.rdx, user.rbx, user.rsp, user.rbp, user.rsi, user.rdi,
                               user.r8,  user.r9,  user.r10, user.r11, user.r12, user.r13, user.r14, user.r15};
    size_t is_upper = code[0] == UPPER_REGISTERS;
    if (memcmp(code, landing_pad, sizeof landing_pad) == 0)
        user.rip += sizeof landing_pad;
    else if ((code[is_upper] & ~7) == PUSH && ptrace(PTRACE_POKEDATA, tid, user.rsp -= sizeof(Address),
                                                     values[8 * is_upper + (code[is_upper] & 7)]) == 0)
        user.rip += 1 + is_upper;
    else
        return false;
    return ptrace(PTRACE_SETREGS, tid, NULL, &user) == 0;
}
