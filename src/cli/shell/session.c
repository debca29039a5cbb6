/* The commands about the shell itself. */
#include "cli/shell/shell.h"

#include "cli/shell/input.h"
#include "cli/shell/table.h"

static Error *help(Shell *shell, const Request *request)
{
    Request rest;
    const ShellCommand *command = NULL;
    Error *error = request_parse(request, NULL, 0, 1, &rest);
    if (!error && rest.count > 0)
        error = shell_find_command(rest.words[0], &command);
    if (!error)
        shell_write_help(&shell->sheet, command);
    return error;
}

static Error *quit(Shell *shell, const Request *request)
{
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (!error)
        input_end(shell->input);
    return error;
}

const ShellCommand session_commands[] = {
    {"help ?", "[COMMAND]", "list the commands, or describe one", "help bt", NEEDS_NOTHING, help, NULL},
    {"quit q exit", "", "leave the shell", "quit", NEEDS_NOTHING, quit, NULL},
    {0},
};
