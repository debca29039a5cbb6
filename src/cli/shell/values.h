/* Variables and types, for other commands. Each of these holds the subject if it is not still. */
#pragma once

#include "cli/shell/shell.h"

/* Writes the members of an object, as `dt TYPE ADDRESS` does: the keys are "type", "size", "address" and "members". A
 * class may be named as a demangler does. If the type is not known, it fails and has written nothing. */
Error *shell_show_as_type(Shell *shell, const char *type_name, Address address);

/* A pointer gives its value, and any other variable its address. */
Error *shell_evaluate_address(Shell *shell, const char *expression, Address *address);

/* Calls `work` within a question about the current frame. If the subject is no longer still when it returns, its
 * result is void and it is called again. */
typedef void EvaluatorWork(struct Evaluator *evaluator, void *context);
Error *shell_with_evaluator(Shell *shell, EvaluatorWork *work, void *context);

void shell_forget_values(Shell *shell);

/* Whether it is one of the commands that hold the subject themselves, for as short as they can. */
bool shell_is_about_values(const ShellCommand *command);
