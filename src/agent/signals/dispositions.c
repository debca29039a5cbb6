#include "agent/signals/signals.h"

#include <stdatomic.h>

#include "agent/agent.h"
#include "agent/checker.h"
#include "agent/crash/attempt.h"
#include "agent/crash/crash.h"
#include "agent/intercept/next.h"
#include "agent/peek_x86_64.h"
#include "agent/signals/context_x86_64.h"
#include "agent/stacks/walk.h"
#include "base/system.h"

#define CRASH_SIGNALS (FAULT_SIGNALS | SIGNAL_BIT(SIGABRT))

enum { LAST_SIGNAL = 64, HANDLER_ROOM = 512 };

DECLARE_NEXT(int, sigaction, int, const struct sigaction *, struct sigaction *);

/* Other preloaded libraries do not wrap this name. They would take our handler for the program's. */
DECLARE_NEXT(int, __sigaction, int, const struct sigaction *, struct sigaction *);

/* What the program set for an owned signal. A change fills the other copy, so a handler reads without a lock. */
static struct {
    struct sigaction copies[2];
    _Atomic unsigned current;
} wanted[LAST_SIGNAL + 1];

/* The fault signals that were taken out of the sa_mask of each other signal. */
static _Atomic uint64_t unmasked[LAST_SIGNAL + 1];

static atomic_flag changing = ATOMIC_FLAG_INIT;
static uint64_t owned, requests;
static void (*serve_request)(int number);

bool signals_owned(int number)
{
    return number > 0 && number <= LAST_SIGNAL && (owned & SIGNAL_BIT(number));
}

static struct sigaction *wanted_for(int number)
{
    return &wanted[number].copies[wanted[number].current];
}

static bool is_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* The signal stays pending until the handler returns, and after that for as long as `blocked` says. */
static void send_again(int number, const siginfo_t *info, ucontext_t *context, bool blocked)
{
    uint64_t bit = SIGNAL_BIT(number), *mask = sigset_bits(&context->uc_sigmask);
    SYSTEM_CALL(SYS_rt_sigprocmask, SIG_BLOCK, &bit, NULL, sizeof bit);
    *mask = blocked ? *mask | bit : *mask & ~bit;
    long pid = SYSTEM_CALL(SYS_getpid), tid = SYSTEM_CALL(SYS_gettid);
    if (blocked &&
        (info->si_code == SI_USER || info->si_code == SI_QUEUE)) { /* it is for whichever thread will have it */
        if (SYSTEM_CALL(SYS_rt_sigqueueinfo, pid, number, info) < 0)
            SYSTEM_CALL(SYS_kill, pid, number);
    } else if (SYSTEM_CALL(SYS_rt_tgsigqueueinfo, pid, tid, number, info) < 0)
        SYSTEM_CALL(SYS_tgkill, pid, tid, number);
}

void signals_die_on_return(int number, const siginfo_t *info, ucontext_t *context)
{
    NEXT(__sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    *sigset_bits(&context->uc_sigmask) = UINT64_MAX; /* no other signal may come first */
    send_again(number, info, context, false);
}

void signals_abort(void)
{
    uint64_t bit = SIGNAL_BIT(SIGABRT);
    NEXT(__sigaction)(SIGABRT, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    SYSTEM_CALL(SYS_rt_sigprocmask, SIG_UNBLOCK, &bit, NULL, sizeof bit);
    SYSTEM_CALL(SYS_tgkill, SYSTEM_CALL(SYS_getpid), SYSTEM_CALL(SYS_gettid), SIGABRT);
}

Fault signals_describe(int number, const siginfo_t *info, const ucontext_t *context)
{
    bool sent = info->si_code == SI_USER || info->si_code == SI_TKILL || info->si_code == SI_QUEUE;
    return (Fault){.number = number,
                   .code = info->si_code,
                   .detail = sent               ? info->si_pid
                             : number == SIGSYS ? info->si_syscall
                                                : 0,
                   .address = (Address)info->si_addr,
                   .pc = context_pc(context),
                   .sp = context_sp(context),
                   .context = context};
}

static void die_by(int number, siginfo_t *info, ucontext_t *context)
{
    crash_report(number, info, context);
    signals_die_on_return(number, info, context);
}

/* Only what the kernel or abort raised is a crash if the handler then exits. The note of it is a few stores. */
static void call_program(int number, siginfo_t *info, void *context)
{
    struct sigaction *action = wanted_for(number);
    void (*handler)(int, siginfo_t *, void *) = action->sa_sigaction;
    if (!is_handler(&(struct sigaction){.sa_sigaction = handler})) /* another thread has just reset it */
        return;
    if (action->sa_flags & SA_RESETHAND)
        action->sa_handler = SIG_DFL;
    uint64_t pretend_blocked = self.pretend_blocked, witness = self.mask_witness, deferred = self.deferred;
    /* What happens within the handling of a fault, such as the JVM's probing of memory, is not the cause. */
    bool noted = (CRASH_SIGNALS & SIGNAL_BIT(number)) && (info->si_code > 0 || number == SIGABRT) &&
                 !(self.fault.open && walk_passes_signal(context, self.fault.context));
    Fault outer = self.fault; /* generated code may have kept the walk from reaching it */
    if (noted) {
        self.fault = signals_describe(number, info, context);
        self.fault.handled = self.fault.open = true;
        self.deferred = action->sa_flags & SA_NODEFER ? 0 : SIGNAL_BIT(number) & FAULT_SIGNALS;
    }
    handler(number, info, context); /* as the kernel does, whether or not SA_SIGINFO is set */
    self.fault.open &= !noted;
    if (outer.open && is_handler(wanted_for(number)))
        self.fault = outer;
    self.pretend_blocked = pretend_blocked;
    self.mask_witness = witness;
    self.deferred = deferred;
    if (number == SIGABRT && walk_finds_abort(context)) /* which would now reset the signal behind our back */
        die_by(number, info, context);
}

/* The agent takes a fault on an alternate stack, or an overflow could not be reported. A handler that has not asked for
 * that gets the signal where the kernel would have put it. Returns false if there is no room there. */
static bool call_program_on_its_stack(int number, siginfo_t *info, ucontext_t *context)
{
    Range alternate = {(Address)context->uc_stack.ss_sp, (Address)context->uc_stack.ss_sp + context->uc_stack.ss_size};
    if ((wanted_for(number)->sa_flags & SA_ONSTACK) || !range_holds(alternate, (Address)context) ||
        range_holds(alternate, context_sp(context))) {
        call_program(number, info, context);
        return true;
    }
    Range frame = signal_frame(context);
    int64_t shift = signal_frame_shift(context);
    uint64_t word;
    for (Address at = frame.start - HANDLER_ROOM; at < frame.end + PAGE_BYTES; at += PAGE_BYTES)
        if (!peek_word(min_u64(at, frame.end - sizeof word) + (uint64_t)shift, &word))
            return false;
    signal_frame_move(shift, call_program, number, info, context);
}

/* The kernel would block a fault signal during its handler, and kill the thread unseen at a second fault. */
static bool is_deferred(int number, const ucontext_t *context)
{
    if ((self.deferred & SIGNAL_BIT(number)) && !walk_passes_signal(context, self.fault.context))
        self.deferred = 0;
    return self.deferred & SIGNAL_BIT(number);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    bool requested = requests & SIGNAL_BIT(number), fault = !requested && info->si_code > 0;
    if (requested)
        serve_request(number);
    if (fault && (number == SIGSEGV || number == SIGBUS) && peek_recover(context))
        return;
    if (fault || info->si_code == SI_TIMER)
        attempt_give_up();
    if (fault && checker && checker->claim_fault(number, info, context))
        return;

    if (self.escape) /* sent to a thread that is reporting a crash */
        return;

    struct sigaction action = {.sa_sigaction = wanted_for(number)->sa_sigaction};
    bool blocked = masks_program_blocks(number, fault, context) || is_deferred(number, context);
    if (blocked && !fault)
        send_again(number, info, context, true);
    else if (!blocked && is_handler(&action) ? !call_program_on_its_stack(number, info, context)
                                             : fault || (action.sa_handler == SIG_DFL && !requested))
        die_by(number, info, context);
}

/* The program's handler runs inside ours, so ours takes on its stack, mask and restart behaviour. */
static int install(int number, const struct sigaction *action)
{
    /* Ignoring is inherited by exec, so it is done for real wherever the agent does not need the signal itself. */
    bool needed = number == SIGSEGV || (number == SIGTRAP && agent.options.keep_going && !agent.options.production) ||
                  (requests & SIGNAL_BIT(number));
    if (action->sa_handler == SIG_IGN && !needed)
        return NEXT(__sigaction)(number, action, NULL);
    struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    if (is_handler(action)) {
        ours.sa_flags = SA_SIGINFO | (action->sa_flags & (SA_ONSTACK | SA_RESTART | SA_NODEFER));
        masks_without_faults(&action->sa_mask, &ours.sa_mask);
    }
    if (FAULT_SIGNALS & SIGNAL_BIT(number)) /* the handler itself reads memory that may not be there */
        ours.sa_flags |= SA_NODEFER | (number == SIGSEGV ? SA_ONSTACK : 0);
    return NEXT(__sigaction)(number, &ours, NULL);
}

static int change_owned(int number, const struct sigaction *action)
{
    struct sigaction installed;
    if (install(number, action) != 0 || NEXT(__sigaction)(number, NULL, &installed) != 0)
        return -1;
    struct sigaction *copy = &wanted[number].copies[!wanted[number].current];
    *copy = *action;
    copy->sa_flags |= installed.sa_flags & ACTION_HAS_RESTORER;
    copy->sa_restorer = installed.sa_restorer;
    wanted[number].current ^= 1;
    return 0;
}

static int owned_action(int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction requested = action ? *action : (struct sigaction){0}, previous = {0};
    int result = 0;
    if (agent_in_borrowed_process()) { /* the table is the parent's */
        result = NEXT(__sigaction)(number, action, &previous);
        if (previous.sa_sigaction == on_signal)
            previous = *wanted_for(number);
    } else {
        uint64_t mask = masks_enter_agent();
        while (atomic_flag_test_and_set(&changing))
            SYSTEM_CALL(SYS_sched_yield);
        previous = *wanted_for(number);
        if (action)
            result = change_owned(number, &requested);
        atomic_flag_clear(&changing);
        masks_leave_agent(mask);
    }
    if (old && result == 0)
        *old = previous;
    return result;
}

int signals_action(int number, const struct sigaction *action, struct sigaction *old)
{
    if (signals_owned(number))
        return owned_action(number, action, old);
    struct sigaction stripped;
    uint64_t removed = 0;
    if (action) {
        stripped = *action;
        removed = *sigset_bits(&stripped.sa_mask) & FAULT_SIGNALS;
        *sigset_bits(&stripped.sa_mask) &= ~FAULT_SIGNALS;
    }
    int result = NEXT(sigaction)(number, action ? &stripped : NULL, old);
    if (result != 0 || number < 1 || number > LAST_SIGNAL)
        return result;
    if (old)
        *sigset_bits(&old->sa_mask) |= unmasked[number];
    if (action && removed != unmasked[number] && !agent_in_borrowed_process())
        unmasked[number] = removed;
    return 0;
}

void signals_claim_requests(uint64_t signals, void (*serve)(int number))
{
    requests = signals;
    serve_request = serve;
}

void signals_init(void)
{
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (((CRASH_SIGNALS | requests) & SIGNAL_BIT(number)) &&
            NEXT(__sigaction)(number, NULL, wanted_for(number)) == 0)
            install(number, wanted_for(number));
    owned = CRASH_SIGNALS | requests;
}

void signals_after_fork(void)
{
    atomic_flag_clear(&changing);
}
