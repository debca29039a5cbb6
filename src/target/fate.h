/* Tells what a signal, or the end of one thread, means for the whole process. The thread is in a ptrace stop. */
#pragma once

#include <signal.h>

#include "base/compiler.h"

typedef enum { FATE_LIVES, FATE_REPLACED, FATE_EXITS, FATE_CRASHES } Fate;

bool signal_is_handled(int tid, int number);
bool signal_ends_by_default(int number);

/* Whether an instruction has raised it. Async-signal-safe. */
bool signal_is_fault(const siginfo_t *signal);

/* If the thread takes this signal. A crash is an end by a signal that leaves a core. */
Fate fate_by_signal(int pid, int tid, const siginfo_t *signal);

/* The thread is ending with this wait status. `*cause` becomes the thread that has called exit, or else 0. SIGKILL
 * gives FATE_LIVES, since the kernel may already be taking the memory away. */
Fate fate_by_exit(int pid, int tid, int status, int *cause);
