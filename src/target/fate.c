#include "target/fate.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/system.h"
#include "target/calls.h"
#include "target/proc.h"
#include "target/tracee.h"

#define BIT(name) (1UL << (SIG##name - 1))

static const uint64_t leaving_a_core =
    BIT(QUIT) | BIT(ILL) | BIT(TRAP) | BIT(ABRT) | BIT(BUS) | BIT(FPE) | BIT(SEGV) | BIT(XCPU) | BIT(XFSZ) | BIT(SYS);
static const uint64_t harmless =
    BIT(CHLD) | BIT(CONT) | BIT(STOP) | BIT(TSTP) | BIT(TTIN) | BIT(TTOU) | BIT(URG) | BIT(WINCH);

enum { FLAGS_FIELD = 7, KILLED_BY_SIGNAL_FLAG = 0x400, MAX_SEARCHES = 2000 };

bool signal_is_handled(int tid, int number)
{
    return proc_has_signal(tid, "SigCgt", number);
}

bool signal_ends_by_default(int number)
{
    return !(harmless >> (number - 1) & 1);
}

bool signal_is_fault(const siginfo_t *signal)
{
    return signal->si_code > 0 &&
           ((leaving_a_core & ~(BIT(QUIT) | BIT(XCPU) | BIT(XFSZ))) >> (signal->si_signo - 1) & 1);
}

/* The first process of a PID namespace is ended only by its own faults. */
Fate fate_by_signal(int pid, int tid, const siginfo_t *signal)
{
    int number = signal->si_signo;
    uint64_t bit = 1UL << (number - 1);
    if ((bit & harmless) || signal_is_handled(tid, number) || proc_has_signal(tid, "SigIgn", number))
        return FATE_LIVES;
    if (!signal_is_fault(signal) && (pid == 1 || proc_inner_id(pid) == 1))
        return FATE_LIVES;
    return bit & leaving_a_core ? FATE_CRASHES : FATE_EXITS;
}

static long current_call(int tid)
{
    AUTO_FREE char *path = format_text("/proc/%d/syscall", tid);
    char text[32], *end;
    system_read_file(path, text, sizeof text);
    long number = strtol(text, &end, 10);
    return end == text ? NO_CALL : number;
}

/* A seccomp filter can end one thread with a signal's status, and no signal. */
static bool took_a_signal(int tid)
{
    AUTO_FREE char *path = format_text("/proc/%d/stat", tid);
    char text[256];
    system_read_file(path, text, sizeof text);
    const char *at = strrchr(text, ')');
    for (int field = 0; at && field < FLAGS_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at && (strtoul(at, NULL, 10) & KILLED_BY_SIGNAL_FLAG);
}

/* Both exit and exec end the other threads. Whoever did it comes to rest within that call. */
static Fate find_cause(int pid, int *cause)
{
    Fate fate = FATE_LIVES;
    long nap = 0;
    for (int search = 0; search < MAX_SEARCHES && fate == FATE_LIVES; search++) {
        IdList ids = proc_threads(pid);
        for (size_t i = 0; i < ids.count && fate != FATE_EXITS; i++) {
            long call = current_call(ids.items[i]);
            fate = call == SYS_exit_group                       ? FATE_EXITS
                   : call == SYS_execve || call == SYS_execveat ? FATE_REPLACED
                                                                : fate;
            *cause = fate == FATE_EXITS ? ids.items[i] : 0;
        }
        free(ids.items);
        if (fate == FATE_LIVES)
            tracee_nap(&nap);
    }
    return fate;
}

Fate fate_by_exit(int pid, int tid, int status, int *cause)
{
    *cause = 0;
    if (WIFSIGNALED(status)) {
        if (WTERMSIG(status) == SIGKILL || !took_a_signal(tid))
            return FATE_LIVES;
        return leaving_a_core >> (WTERMSIG(status) - 1) & 1 ? FATE_CRASHES : FATE_EXITS;
    }
    if (took_a_signal(tid))
        return find_cause(pid, cause);
    *cause = tid;
    return current_call(tid) == SYS_exit_group || proc_status_number(pid, "Threads") == 1 ? FATE_EXITS : FATE_LIVES;
}
