/* The commands. Help, manual pages and completions are all made from their table. */
#pragma once

#include "base/error.h"
#include "cli/arguments.h"
#include "report/text.h"

#define INQUEST_PURPOSE "find out why a program corrupted memory, leaked, crashed, hung or stalled"

typedef struct {
    const Syntax *syntax;
    const char *summary;
    int (*run)(char **words); /* takes the words after its name, ending with NULL, and returns the exit status */
} Command;

/* Ends with NULL. */
extern const Command *const commands[];

extern const Command run_command, catch_command, leaks_command, memory_command, symbolize_command, stacks_command,
    profile_command, dump_command, analyze_command, inspect_command, triage_command, memcheck_command, ps_command,
    doctor_command, gdb_script_command, completion_command, manual_command;

int cli_main(int argc, char **argv);

/* All of a command that has no operands, and no option but --json, whose field is at offset 0. Either stream may be
 * NULL. */
int cli_list(const Syntax *syntax, char **words, void (*list)(FILE *text, FILE *json));

/* Prints and destroys the error, if there is one. Returns 0, or else `failure_status`. */
int cli_conclude(Error *error, int failure_status);

/* With colour if the stream is a terminal that wants it. */
TextOutput cli_text_output(FILE *stream);

/* Prints "inquest: ..." on standard error. */
void cli_complain(const char *text);
