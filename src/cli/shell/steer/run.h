/* The shell's hold on a process that it steers, and on a program that it has started. */
#pragma once

#include "cli/shell/shell.h"
#include "code/steer/steering.h"

typedef struct Helm {
    Steering steering;
    char *const *program; /* NULL for a process that was there before us */
    Child child;
    bool has_input; /* the program shares ours */
    bool is_at_gate;
    bool has_ended;
    int status_of_crash; /* if the latest stop was for one */
} Helm;

Helm *shell_helm(Shell *shell);
void shell_drop_helm(Shell *shell);

/* Makes the process for a program, which waits until shell_start_program. */
Error *shell_prepare_program(Shell *shell, char *const *program, bool has_input, Target **target);

/* Runs it until it has its libraries. It must be pinned. */
Error *shell_start_program(Shell *shell);

/* Some commands need the process pinned, or not, before they can be carried out. Returns true, after changing
 * `wants_pin`, if this one has to be tried again then. */
bool shell_must_wait(Shell *shell, const Request *request);

/* Call it before a pinned process is let go. */
void shell_end_pin(Shell *shell);
