/* The commands. Each takes the words after its name, ending with NULL, and returns the exit status. */
#pragma once

#include "base/error.h"
#include "report/text.h"

int cli_main(int argc, char **argv);

int command_run(char **words);
int command_catch(char **words);
int command_leaks(char **words);
int command_memory(char **words);
int command_symbolize(char **words);
int command_stacks(char **words);
int command_profile(char **words);
int command_dump(char **words);
int command_inspect(char **words);
int command_analyze(char **words);
int command_ps(char **words);
int command_gdb_script(char **words);

/* Prints and destroys the error, if there is one. Returns 0, or else `failure_status`. */
int cli_conclude(Error *error, int failure_status);

/* With colour if the stream is a terminal that wants it. */
TextOutput cli_text_output(FILE *stream);

/* Prints "inquest: ..." on standard error. */
void cli_complain(const char *text);
