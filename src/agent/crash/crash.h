/* Reports a signal that is about to kill the process. Async-signal-safe. */
#pragma once

#include <signal.h>

void crash_report(int number, const siginfo_t *info, const ucontext_t *context);
