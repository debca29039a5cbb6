/* All commands of the shell: finding, describing and completing them. */
#pragma once

#include "cli/shell/shell.h"

/* By any of its names, in any case, with or without "!". The error suggests others. */
Error *shell_find_command(const char *name, const ShellCommand **found);

/* Of one command, or of all if it is NULL. */
void shell_write_help(Sheet *sheet, const ShellCommand *command);

/* `group` is NULL, except for the first of each. */
void shell_each_command(void (*visit)(void *context, const char *group, const ShellCommand *command), void *context);

/* The words that could end the line; `known` is how much of each is there already. */
TextList shell_completions(const char *typed, size_t *known);
