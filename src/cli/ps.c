/* inquest ps */
#include "cli/commands.h"

#include "cli/arguments.h"
#include "cli/files.h"
#include "report/threads.h"
#include "target/processes.h"

static const Option options[] = {
    {"json", "FILE", "also write the list as JSON; - prints it in place of the text", OPTION_TEXT, .offset = 0},
    {0},
};

static const Syntax syntax = {
    .name = "ps",
    .usage = "[OPTION]...\n\nLists the processes that you may look at: native, .NET, and under the agent.",
    .epilogue = USUAL_STATUSES,
    .options = options,
    .has_no_operands = true};

static Error *perform(const char *json_path)
{
    CLEANUP(result_close) Result json;
    Error *error = result_open(&json, json_path, false);
    if (error)
        return error;
    CLEANUP(processes_deinit) ProcessList processes = processes_list();
    if (!is_standard_output(json_path))
        text_write_processes(cli_text_output(stdout), &processes);
    if (json.stream)
        json_write_processes(json.stream, &processes);
    return (error = result_commit(&json)) ? error : finish_stream(stdout, "standard output");
}

static int command_ps(char **words)
{
    const char *json = NULL;
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, (void *)&json, &arguments);
    return arguments.helped || error ? cli_conclude(error, STATUS_BAD_USAGE)
                                     : cli_conclude(perform(json), STATUS_FAILED);
}

const Command ps_command = {&syntax, "list the processes that can be looked at", command_ps};
