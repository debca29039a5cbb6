/* The one owner of signal dispositions, masks and alternate stacks.
 *
 * The agent's handler stays installed for the signals of a crash, and fault signals stay unblocked, since the kernel
 * kills a thread that faults with them blocked. The program is shown what it set, and gets every signal that is not
 * the agent's. */
#pragma once

#include <signal.h>

#include "agent/agent.h"

#define SIGNAL_BIT(number) ((uint64_t)1 << ((number)-1))
#define FAULT_SIGNALS                                                                                           \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | \
     SIGNAL_BIT(SIGSYS))

/* The kernel looks at the first word of a set only. */
ALWAYS_INLINE uint64_t *sigset_bits(sigset_t *set)
{
    return &set->__val[0];
}

/* Dispositions. */

void signals_init(void);

Fault signals_describe(int number, const siginfo_t *info, const ucontext_t *context);

/* `serve` runs for each of these signals, before any handler of the program's; their default actions are not taken.
 * Call it before signals_init. */
void signals_claim_requests(uint64_t signals, void (*serve)(int number));

/* Makes the signal that is being handled kill the process when its handler returns, so that a core shows the original
 * registers. */
void signals_die_on_return(int number, const siginfo_t *info, ucontext_t *context);

/* Dies by SIGABRT, whatever the program has set. */
void signals_abort(void);

bool signals_owned(int number);

/* sigaction, as the program sees it. */
int signals_action(int number, const struct sigaction *action, struct sigaction *old);

void signals_after_fork(void);

/* Masks. */

/* pthread_sigmask, as the program sees it. */
int masks_change(int how, const sigset_t *set, sigset_t *old);

/* Unblocks the fault signals that are really blocked in this thread, and pretends that they still are. */
void masks_adopt(void);

/* Really blocks what is pretended, for a new thread or program to inherit. Returns the mask for masks_leave_agent. */
uint64_t masks_make_real(void);

/* A copy of `set` without the fault signals, in `storage`. NULL stays NULL. */
const sigset_t *masks_without_faults(const sigset_t *set, sigset_t *storage);

/* Whether the program had this signal blocked where it was interrupted. */
bool masks_program_blocks(int number, bool fault, ucontext_t *context);

/* Keeps the program's handlers from running, and lets faults through. Returns the mask for masks_leave_agent. */
uint64_t masks_enter_agent(void);
void masks_leave_agent(uint64_t mask);

/* Alternate stacks. Each thread gets one from the agent, which gives way to one of the program's. */

/* Returns its lowest usable byte, or NULL. */
void *alternate_stack_take(void);
void alternate_stack_give(void *stack);

/* Both act on the calling thread. */
void alternate_stack_install(void *stack);
void alternate_stack_uninstall(void);

/* sigaltstack, as the program sees it. Returns 0 or a negative errno. */
int alternate_stack_change(const stack_t *stack, stack_t *old);
