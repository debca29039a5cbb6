/* The crash reporter. It allocates nothing, waits for no lock, and gives up on any step that faults or stalls. */
#pragma once

#include <signal.h>

#include "base/compiler.h"

void crash_init(void);
void crash_after_fork(void);

/* For a signal that is about to kill the process. Of several threads, only the first returns. */
void crash_report(int number, const siginfo_t *info, const ucontext_t *context);

/* For a thread that is about to exit the process: if it is in a handler of the program's for a fault, that was a crash.
 * Returns whether the process has had one. */
bool crash_report_if_handling(void);
