/* Every way in which libc lets a program set a disposition, a mask or an alternate stack, and start a thread. */
#include "agent/signals/signals.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <threads.h>
#include <ucontext.h>

#include "agent/agent.h"
#include "agent/crash/crash.h"
#include "agent/intercept/thunk_x86_64.h"
#include "agent/threads.h"

static int fail_with(int error)
{
    if (error)
        errno = error;
    return error ? -1 : 0;
}

REPLACE(int, sigaction, int number, const struct sigaction *action, struct sigaction *old)
{
    return signals_action(number, action, old);
}

REPLACE(int, __sigaction, int number, const struct sigaction *action, struct sigaction *old)
{
    return signals_action(number, action, old);
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
    if (handler == SIG_ERR) {
        errno = EINVAL;
        return SIG_ERR;
    }
    if (flags & SA_RESTART)
        sigaddset(&action.sa_mask, number);
    return signals_action(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

#define REPLACE_SIGNAL(name, flags)                                                                       \
    REPLACE(sighandler_t, name, int number, sighandler_t handler)                                         \
    {                                                                                                     \
        return signals_owned(number) ? set_handler(number, handler, flags) : NEXT(name)(number, handler); \
    }

REPLACE_SIGNAL(signal, SA_RESTART)
REPLACE_SIGNAL(bsd_signal, SA_RESTART)
REPLACE_SIGNAL(ssignal, SA_RESTART)
REPLACE_SIGNAL(sysv_signal, (int)(SA_RESETHAND | SA_NODEFER))
REPLACE_SIGNAL(__sysv_signal, (int)(SA_RESETHAND | SA_NODEFER))

REPLACE(int, sigignore, int number)
{
    return signals_owned(number) ? -(set_handler(number, SIG_IGN, 0) == SIG_ERR) : NEXT(sigignore)(number);
}

REPLACE(int, pthread_sigmask, int how, const sigset_t *set, sigset_t *old)
{
    return masks_change(how, set, old);
}

EXPORT(int, sigprocmask, int how, const sigset_t *set, sigset_t *old)
{
    return fail_with(masks_change(how, set, old));
}

/* Returns the old mask. */
static uint64_t change_bits(int how, uint64_t bits)
{
    sigset_t set = {{bits}}, old = {{0}};
    masks_change(how, &set, &old);
    return *sigset_bits(&old);
}

EXPORT(int, sigblock, int bits)
{
    return (int)change_bits(SIG_BLOCK, (unsigned)bits);
}

EXPORT(int, sigsetmask, int bits)
{
    return (int)change_bits(SIG_SETMASK, (unsigned)bits);
}

REPLACE(int, sighold, int number)
{
    return signals_owned(number) ? (change_bits(SIG_BLOCK, SIGNAL_BIT(number)), 0) : NEXT(sighold)(number);
}

REPLACE(int, sigrelse, int number)
{
    return signals_owned(number) ? (change_bits(SIG_UNBLOCK, SIGNAL_BIT(number)), 0) : NEXT(sigrelse)(number);
}

REPLACE(sighandler_t, sigset, int number, sighandler_t handler)
{
    if (!signals_owned(number))
        return NEXT(sigset)(number, handler);
    struct sigaction old;
    if (signals_action(number, handler == SIG_HOLD ? NULL : &(struct sigaction){.sa_handler = handler}, &old) != 0)
        return SIG_ERR;
    uint64_t mask = change_bits(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, SIGNAL_BIT(number));
    return mask & SIGNAL_BIT(number) ? SIG_HOLD : old.sa_handler;
}

/* A handler that interrupts one of these runs with the mask that was passed. */
#define WITHOUT_FAULTS(set) masks_without_faults(set, &(sigset_t){{0}})

REPLACE(int, sigsuspend, const sigset_t *set)
{
    return NEXT(sigsuspend)(WITHOUT_FAULTS(set));
}

REPLACE(int, ppoll, struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *set)
{
    return NEXT(ppoll)(fds, count, timeout, WITHOUT_FAULTS(set));
}

REPLACE(int, __ppoll_chk, struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *set,
        size_t object)
{
    return NEXT(__ppoll_chk)(fds, count, timeout, WITHOUT_FAULTS(set), object);
}

REPLACE(int, pselect, int count, fd_set *in, fd_set *out, fd_set *other, const struct timespec *timeout,
        const sigset_t *set)
{
    return NEXT(pselect)(count, in, out, other, timeout, WITHOUT_FAULTS(set));
}

REPLACE(int, epoll_pwait, int fd, struct epoll_event *events, int count, int timeout, const sigset_t *set)
{
    return NEXT(epoll_pwait)(fd, events, count, timeout, WITHOUT_FAULTS(set));
}

REPLACE(int, epoll_pwait2, int fd, struct epoll_event *events, int count, const struct timespec *timeout,
        const sigset_t *set)
{
    return NEXT(epoll_pwait2)(fd, events, count, timeout, WITHOUT_FAULTS(set));
}

/* A handler for a fault may end the process by a signal that the agent never sees. */
static void before_signalling_self(int number)
{
    struct sigaction action = {0};
    bool deadly = number == SIGKILL || number == SIGTERM || number == SIGQUIT || number == SIGINT;
    if (deadly && self.fault.open && signals_action(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL &&
        !agent_in_borrowed_process())
        crash_report_if_handling();
}

REPLACE_BY_JUMP(raise, int number)
{
    before_signalling_self(number);
    return next_address(&next_raise);
}

REPLACE_BY_JUMP(kill, pid_t pid, int number)
{
    if (pid == 0 || pid == agent.pid)
        before_signalling_self(number);
    return next_address(&next_kill);
}

static void before_switch_to(ucontext_t *context)
{
    self.stacks.switches = true;
    if (*sigset_bits(&context->uc_sigmask) & FAULT_SIGNALS)
        *sigset_bits(&context->uc_sigmask) &= ~FAULT_SIGNALS;
}

REPLACE_BY_JUMP(setcontext, ucontext_t *context)
{
    before_switch_to(context);
    return next_address(&next_setcontext);
}

REPLACE_BY_JUMP(swapcontext, ucontext_t *saved, ucontext_t *context)
{
    (void)saved;
    before_switch_to(context);
    return next_address(&next_swapcontext);
}

EXPORT(int, sigaltstack, const stack_t *stack, stack_t *old)
{
    return fail_with(-alternate_stack_change(stack, old));
}

/* Passed to a new thread at the bottom of its alternate stack. */
typedef struct {
    void *(*routine)(void *);
    void *argument;
    size_t stack_size;
} ThreadStart;

static size_t stack_size_for(const pthread_attr_t *attributes)
{
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    size_t size = 0;
    pthread_attr_getstacksize(attributes ? attributes : &defaults, &size);
    pthread_attr_destroy(&defaults);
    return size;
}

static void *start_thread(void *alternate_stack)
{
    ThreadStart start = *(ThreadStart *)alternate_stack;
    *(ThreadStart *)alternate_stack = (ThreadStart){0};
    alternate_stack_install(alternate_stack);
    threads_register();
    threads_note_stack(start.stack_size);
    return start.routine(start.argument);
}

/* glibc's does not go through the public pthread_create. The result of the routine passes through a register. */
EXPORT(int, thrd_create, thrd_t *thread, thrd_start_t routine, void *argument)
{
    int result = pthread_create(thread, NULL, (void *(*)(void *))(void (*)(void))routine, argument);
    return result == 0 ? thrd_success : result == ENOMEM ? thrd_nomem : thrd_error;
}

REPLACE(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
        void *argument)
{
    agent_prepare();
    ThreadStart *start = alternate_stack_take();
    if (!start)
        return NEXT(pthread_create)(thread, attributes, routine, argument);
    *start = (ThreadStart){routine, argument, stack_size_for(attributes)};
    uint64_t mask = masks_make_real();
    int result = NEXT(pthread_create)(thread, attributes, start_thread, start);
    masks_leave_agent(mask);
    if (result != 0)
        alternate_stack_give(start);
    return result;
}
