/* inquest gdb-script */
#include "cli/commands.h"

#include "cli/arguments.h"
#include "cli/debugger.h"
#include "cli/files.h"

static const Option options[] = {{0}};

static const Syntax syntax = {.name = "gdb-script",
                              .usage = "\n\nPrints the path of the file that gives gdb inquest's commands:\n\n"
                                       "  gdb -x \"$(inquest gdb-script)\" -p PID",
                              .epilogue = USUAL_STATUSES,
                              .options = options,
                              .has_no_operands = true};

static int command_gdb_script(char **words)
{
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, NULL, &arguments);
    if (arguments.helped || error)
        return cli_conclude(error, STATUS_BAD_USAGE);
    AUTO_FREE char *path = NULL;
    if (!(error = debugger_find_script(&path)))
        puts(path);
    return cli_conclude(error ? error : finish_stream(stdout, "standard output"), STATUS_FAILED);
}

const Command gdb_script_command = {&syntax, "print the path of the file with inquest's commands for gdb",
                                    command_gdb_script};
