/* Reads the shell's lines and runs their commands. */
#pragma once

#include "cli/shell/shell.h"

/* Until the input ends. `text` and `json` are where answers go; either may be NULL. `greet` is called first, unless
 * a program cannot be started. */
void shell_run(Shell *shell, FILE *text, FILE *json, void (*greet)(Shell *shell, FILE *json));

/* Calls `work` once the subject is as a command needs it. */
Error *shell_prepare(Shell *shell, ShellNeed need, SubjectWork *work, void *context);
