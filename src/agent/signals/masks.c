#include "agent/signals/signals.h"

#include "agent/agent.h"
#include "agent/intercept/next.h"
#include "base/system.h"

/* glibc's own two, for cancellation and setuid. Other threads wait for the second to be handled. */
#define LIBC_SIGNALS (SIGNAL_BIT(32) | SIGNAL_BIT(33))
#define UNBLOCKABLE_SIGNALS (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP) | LIBC_SIGNALS)

DECLARE_NEXT(int, pthread_sigmask, int, const sigset_t *, sigset_t *);

static uint64_t change_real_mask(int how, uint64_t bits)
{
    uint64_t old = 0;
    SYSTEM_CALL(SYS_rt_sigprocmask, how, &bits, &old, sizeof bits);
    return old;
}

static uint64_t apply(int how, uint64_t mask, uint64_t bits)
{
    return how == SIG_BLOCK ? mask | bits : how == SIG_UNBLOCK ? mask & ~bits : bits;
}

/* siglongjmp, setcontext and the return from a handler restore the real mask unseen. They end a pretence that began
 * with the blocking of other signals, and that shows in those being unblocked. */
static uint64_t pretended_with(uint64_t real_mask)
{
    return (real_mask & self.mask_witness) == self.mask_witness ? self.pretend_blocked : 0;
}

const sigset_t *masks_without_faults(const sigset_t *set, sigset_t *storage)
{
    if (!set)
        return NULL;
    *storage = *set;
    *sigset_bits(storage) &= ~FAULT_SIGNALS;
    return storage;
}

int masks_change(int how, const sigset_t *set, sigset_t *old)
{
    sigset_t stripped, previous;
    uint64_t bits = set ? set->__val[0] : 0;
    int result = NEXT(pthread_sigmask)(how, how == SIG_UNBLOCK ? set : masks_without_faults(set, &stripped), &previous);
    if (result != 0)
        return result;

    uint64_t real = *sigset_bits(&previous), seen = real | pretended_with(real);
    if (old)
        *sigset_bits(old) = seen;
    if (!set)
        return 0;
    self.deferred = apply(how, self.deferred, bits) & self.deferred;
    uint64_t wanted = apply(how, seen, bits);
    uint64_t pretend = wanted & FAULT_SIGNALS & ~(how == SIG_SETMASK ? 0 : real);
    uint64_t witness = pretend ? wanted & ~FAULT_SIGNALS & ~UNBLOCKABLE_SIGNALS : 0;
    if ((pretend != self.pretend_blocked || witness != self.mask_witness) && !agent_in_borrowed_process()) {
        self.pretend_blocked = pretend;
        self.mask_witness = witness;
    }
    return 0;
}

void masks_adopt(void)
{
    uint64_t real = change_real_mask(SIG_BLOCK, 0);
    if (!(real & FAULT_SIGNALS))
        return;
    self.pretend_blocked = real & FAULT_SIGNALS;
    self.mask_witness = real & ~FAULT_SIGNALS & ~UNBLOCKABLE_SIGNALS;
    change_real_mask(SIG_UNBLOCK, FAULT_SIGNALS);
}

uint64_t masks_make_real(void)
{
    uint64_t real = change_real_mask(SIG_BLOCK, 0);
    if (pretended_with(real))
        change_real_mask(SIG_BLOCK, pretended_with(real));
    return real;
}

bool masks_program_blocks(int number, bool fault, ucontext_t *context)
{
    /* Without a witness the pretence may have ended unseen, and at a fault a wrong yes kills a program that could
     * have recovered. */
    return (self.mask_witness || !fault) && (pretended_with(*sigset_bits(&context->uc_sigmask)) & SIGNAL_BIT(number));
}

uint64_t masks_enter_agent(void)
{
    return change_real_mask(SIG_SETMASK, ~(FAULT_SIGNALS | LIBC_SIGNALS));
}

void masks_leave_agent(uint64_t mask)
{
    change_real_mask(SIG_SETMASK, mask);
}
