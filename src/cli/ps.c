/* inquest ps */
#include "cli/commands.h"

#include "cli/arguments.h"
#include "report/processes.h"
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

static void list(FILE *text, FILE *json)
{
    CLEANUP(processes_deinit) ProcessList processes = processes_list();
    if (text)
        text_write_processes(cli_text_output(text), &processes);
    if (json)
        json_write_processes(json, &processes);
}

static int command_ps(char **words)
{
    return cli_list(&syntax, words, list);
}

const Command ps_command = {&syntax, "list the processes that can be looked at", command_ps};
