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

/* A core stands still in any case, and a script is to serve for both. */
static Error *pin(Shell *shell, const Request *request, bool wanted)
{
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (!error)
        shell->wants_pin = wanted && target_is_live(shell->subject.target);
    return error;
}

static Error *stop(Shell *shell, const Request *request)
{
    return pin(shell, request, true);
}

static Error *go_on(Shell *shell, const Request *request)
{
    return pin(shell, request, false);
}

const ShellCommand session_commands[] = {
    {"stop", "", "keep the process stopped, so that all answers are of one moment", "stop", NEEDS_NOTHING, stop, NULL},
    {"continue g", "", "let it run again; so does leaving the shell", "continue", NEEDS_NOTHING, go_on, NULL},
    {"help ?", "[COMMAND]", "list the commands, or describe one", "help bt", NEEDS_NOTHING, help, NULL},
    {"quit q exit", "", "leave the shell", "quit", NEEDS_NOTHING, quit, NULL},
    {0},
};
