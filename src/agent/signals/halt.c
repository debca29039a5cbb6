#include "agent/signals/halt.h"

#include <fcntl.h>

#include <limits.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>

#include "agent/signals/context_x86_64.h"
#include "agent/signals/signals.h"
#include "agent/threads.h"
#include "base/system.h"
#include "base/text.h"

/* glibc's signal for setuid: programs cannot block it, and debuggers pass it on without stopping. */
enum { HALT_SIGNAL = 33, HALT_CODE = -0x48, ROUND_MS = 10, MAX_IDLE_ROUNDS = 200 };

static KernelSigaction libc_action;
static HaltedThread *_Atomic halted;
static _Atomic uint32_t halted_count, awaited_count, halting;

static void on_halt_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code != HALT_CODE) {
        if ((libc_action.flags & SA_SIGINFO) && libc_action.handler != on_halt_signal)
            libc_action.handler(number, info, context);
        return;
    }
    HaltedThread thread = {.context = context, .self = &self, .next = halted, .tid = (int)SYSTEM_CALL(SYS_gettid)};
    SYSTEM_CALL(SYS_prctl, PR_GET_NAME, thread.name);
    if (!halting)
        return;
    while (!atomic_compare_exchange_weak(&halted, &thread.next, &thread))
        continue;
    if (++halted_count >= awaited_count)
        futex_wake(&halted_count, 1);
    while (halting)
        futex_wait(&halting, true, -1);
}

static bool is_halted(int tid)
{
    for (const HaltedThread *thread = halted; thread; thread = thread->next)
        if (thread->tid == tid)
            return true;
    return false;
}

/* A main thread that has called pthread_exit stays listed. So do io_uring's workers, which never run user code. */
static bool can_halt(int tid)
{
    char path[48], line[128];
    Writer writer = WRITER_OVER(path);
    writer_format(&writer, "/proc/self/task/%d/stat", tid);
    if (system_read_file(path, line, sizeof line) <= 0)
        return false;
    const char *name = NULL, *state = NULL;
    for (const char *at = line; *at; at++) {
        name = !name && *at == '(' ? at + 1 : name;
        state = *at == ')' ? at + 2 : state;
    }
    return state && name && *state != 'Z' && *state != 'X' && !text_after(name, "iou-");
}

typedef struct {
    bool is_first;
    long count;
} Round;

static void signal_thread(int tid, void *context)
{
    Round *round = context;
    siginfo_t info = {.si_signo = HALT_SIGNAL, .si_code = HALT_CODE};
    if (round->is_first || (!is_halted(tid) && can_halt(tid)))
        round->count += SYSTEM_CALL(SYS_rt_tgsigqueueinfo, agent.pid, tid, HALT_SIGNAL, &info) == 0;
}

/* Signals the threads that have not halted yet. Returns how many there were, or -1. */
static long signal_the_rest(bool first_round)
{
    Round round = {first_round, 0};
    return threads_each_other(signal_thread, &round) ? round.count : -1;
}

size_t halt_others(const HaltedThread **threads)
{
    *threads = halted;
    if (__libc_single_threaded || halting) /* a crash within the check for leaks finds them halted */
        return 0;
    halting = true;
    KernelSigaction action = {0};
    SYSTEM_CALL(SYS_rt_sigaction, SIGSEGV, NULL, &action, sizeof action.mask); /* for libc's way back from a handler */
    action =
        (KernelSigaction){on_halt_signal, SA_SIGINFO | SA_ONSTACK | SA_RESTART | (action.flags & ACTION_HAS_RESTORER),
                          action.restorer, UINT64_MAX};
    if (SYSTEM_CALL(SYS_rt_sigaction, HALT_SIGNAL, &action, &libc_action, sizeof action.mask) < 0)
        return HALT_UNKNOWN;

    /* Threads may start and end meanwhile, so go on until a round finds none. */
    long running = 1;
    for (unsigned round = 0, idle = 0; running > 0 && idle < MAX_IDLE_ROUNDS; round++) {
        uint32_t before = halted_count;
        awaited_count = UINT32_MAX;
        running = signal_the_rest(round == 0);
        awaited_count = before + (uint32_t)(running > 0 ? running : 0);
        for (uint32_t seen = before - 1; seen != halted_count && halted_count < awaited_count;)
            futex_wait(&halted_count, seen = halted_count, ROUND_MS);
        idle = halted_count == before ? idle + 1 : 0;
    }
    *threads = halted;
    return running < 0 ? HALT_UNKNOWN : (size_t)running;
}

void halt_release(void)
{
    halted = NULL;
    halting = false;
    futex_wake(&halting, INT_MAX);
}
