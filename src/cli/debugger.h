/* Runs gdb on a process whose thread is parked in the agent, for --gdb. */
#pragma once

#include "base/error.h"
#include "model/finding.h"

typedef struct {
    char *program; /* NULL: it has not been prepared */
    char *script;
    int input; /* our standard input, which is the program's alone once that has started */
} Debugger;

/* The file with inquest's commands for gdb, for the caller to free. */
Error *debugger_find_script(char **path);

/* Finds all that will be needed. Call it before the program starts. */
Error *debugger_prepare(Debugger *debugger);
void debugger_deinit(Debugger *debugger);

/* Returns when gdb has quit. It gets the terminal, or without one our standard input and error. */
Error *debugger_run(const Debugger *debugger, int pid, const Finding *finding);
