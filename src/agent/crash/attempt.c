#include "agent/crash/attempt.h"

#include <signal.h>

#include "agent/agent.h"
#include "agent/signals/context_x86_64.h"
#include "agent/signals/signals.h"
#include "base/system.h"

/* SIGSEGV is the one signal that always has the agent's handler. */
enum { ALARM_SIGNAL = SIGSEGV, STACK_BYTES = 128 * KIB, LAST_RESORT_SECONDS = 60, NO_TIMER = -1 };

static _Alignas(64) char own_stack[STACK_BYTES];
static int alarm_timer;
static uint64_t step_mask;

static int create_timer(int number)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = number, ._sigev_un._tid = (int)SYSTEM_CALL(SYS_gettid)};
    int timer = NO_TIMER;
    SYSTEM_CALL(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer);
    return timer;
}

static void set_timer(int timer, unsigned seconds, unsigned interval)
{
    struct itimerspec setting = {{.tv_sec = interval}, {.tv_sec = seconds}};
    if (timer != NO_TIMER)
        SYSTEM_CALL(SYS_timer_settime, timer, 0, &setting, NULL);
}

/* The kernel now believes that the alternate stack is free, and would put the next signal's frame over this one's. */
static void run_on_own_stack(void *work)
{
    stack_t alternate;
    bool disabled = SYSTEM_CALL(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, &alternate) == 0;
    ((void (*)(void))work)();
    if (disabled)
        SYSTEM_CALL(SYS_sigaltstack, &alternate, NULL);
}

void attempts_run(void (*work)(void), bool dying)
{
    step_mask = masks_enter_agent();
    alarm_timer = create_timer(ALARM_SIGNAL);
    int killer = dying ? create_timer(SIGKILL) : NO_TIMER;
    set_timer(killer, LAST_RESORT_SECONDS, 0);
    call_on_stack(run_on_own_stack, (void *)work, own_stack + sizeof own_stack);
    SYSTEM_CALL(SYS_timer_delete, alarm_timer);
    SYSTEM_CALL(SYS_timer_delete, killer); /* a core may take long to write */
}

bool attempt(void (*step)(void *), void *argument, unsigned seconds)
{
    void *escape[5], **outer = self.escape;
    uint32_t locks_held = self.locks_held;
    volatile bool done = false;
    if (__builtin_setjmp(escape) == 0) {
        self.escape = escape;
        if (!outer)
            set_timer(alarm_timer, seconds, 1);
        step(argument);
        done = true;
    }
    if (!outer)
        set_timer(alarm_timer, 0, 0);
    self.escape = outer;
    self.locks_held = locks_held;
    if (!done)
        masks_leave_agent(step_mask);
    return done;
}

void attempt_give_up(void)
{
    if (self.escape)
        __builtin_longjmp(self.escape, 1);
}
