#include "code/steer/guard.h"

#include <signal.h>
#include <stdatomic.h>

#include "target/fate.h"
#include "target/spawn.h"

static atomic_int caught;
static struct sigaction earlier[NSIG];
static bool is_guarded[NSIG];

/* A fault of our own comes again at once, and is then not held off. */
static void note(int number, siginfo_t *info, void *context)
{
    (void)context;
    caught = number;
    if (signal_is_fault(info))
        sigaction(number, &earlier[number], NULL);
}

/* A sanitizer has handlers for faults, and they end the process too. */
static bool would_end_us(int number, const struct sigaction *action)
{
    bool may_be_fault = signal_is_fault(&(siginfo_t){.si_signo = number, .si_code = SI_KERNEL});
    return signal_ends_by_default(number) && (action->sa_handler == SIG_DFL || (action->sa_flags & SA_RESETHAND) ||
                                              (may_be_fault && action->sa_handler != SIG_IGN));
}

void guard_raise(void)
{
    const struct sigaction guard = {.sa_sigaction = note, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (int number = 1; number < NSIG; number++)
        if (!is_guarded[number] && sigaction(number, NULL, &earlier[number]) == 0 &&
            would_end_us(number, &earlier[number]))
            is_guarded[number] = sigaction(number, &guard, NULL) == 0;
}

bool guard_is_hit(void)
{
    return caught != 0;
}

void guard_lower(void)
{
    for (int number = 1; number < NSIG; number++) {
        if (is_guarded[number])
            sigaction(number, &earlier[number], NULL);
        is_guarded[number] = false;
    }
    if (caught) {
        signal(caught, SIG_DFL);
        obey_signal(caught);
    }
}
