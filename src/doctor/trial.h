/* The trials of `doctor`. Each is a function and a row in the table of doctor.c, and runs in a process of its own. */
#pragma once

#include "base/compiler.h"

typedef void Trial(void);

/* A trial ends with one of these. */
PRINTF_LIKE(1) _Noreturn void works(const char *format, ...);
PRINTF_LIKE(2) _Noreturn void lacks(const char *cure, const char *format, ...);

/* A process that waits for the trial's end. It is no child of the trial, as a real target would not be. */
int trial_bystander(void);

Trial try_agent, try_guard_regions, try_ptrace, try_cores;
Trial try_symbols, try_debuginfod, try_dotnet, try_graphviz, try_gdb;
