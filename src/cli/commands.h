/* The commands. Each takes the words after its name, ending with NULL, and returns the exit status. */
#pragma once

#include "report/text.h"

int cli_main(int argc, char **argv);

int command_run(char **words);

/* With colour if the stream is a terminal that wants it. */
TextOutput cli_text_output(FILE *stream);

/* Prints "inquest: ..." on standard error. */
void cli_complain(const char *text);
