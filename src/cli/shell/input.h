/* Where the shell's commands come from: the command line, a script, or a terminal with history and completion. */
#pragma once

#include "base/error.h"
#include "layout/option_parser.h"

typedef struct ShellInput ShellInput;

/* With no `commands`, it reads standard input. */
ShellInput *input_open(const OptionList *commands);

/* Returns why reading stopped early, if it did. */
Error *input_close(ShellInput *input);

bool input_is_terminal(const ShellInput *input);

/* The caller frees it. NULL at the end. */
char *input_next(ShellInput *input, const char *prompt);

/* From now on there is no next. */
void input_end(ShellInput *input);

/* Whether some command has failed. */
void input_note_failure(ShellInput *input);
bool input_has_failed(const ShellInput *input);
