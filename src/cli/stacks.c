/* inquest stacks */
#include "cli/commands.h"

#include "cli/clashes.h"
#include "cli/files.h"
#include "cli/targets.h"
#include "report/threads.h"
#include "stacks/stacks.h"

typedef struct {
    const char *name;
    const char *json;
    bool force;
    OptionList symbols;
} Settings;

#define FIELD(field) .offset = offsetof(Settings, field)

static const Option options[] = {
    {"name", "NAME", "the process of this name", OPTION_TEXT, FIELD(name)},
    {"force", NULL, "stop a thread whose stack needs that, even in a call where the program could tell", OPTION_FLAG,
     FIELD(force)},
    {"json", "FILE", "also write the threads as JSON; - prints them in place of the text", OPTION_TEXT, FIELD(json)},
    {"symbols", "DIR", "also look for programs, libraries and debug files under DIR; repeatable", OPTION_LIST,
     FIELD(symbols)},
    {0},
};

static const Syntax syntax = {.name = "stacks",
                              .usage =
                                  "[OPTION]... PID | CORE | --name NAME\n\n"
                                  "Shows what every thread is doing. A blocked thread is read without stopping it.",
                              .epilogue = USUAL_STATUSES,
                              .options = options,
                              .reads_dotnet = true};

static Error *perform(const Settings *settings, const Arguments *arguments)
{
    CLEANUP(target_close) Target *target = NULL;
    CLEANUP(result_close) Result json = {0};
    Error *error = check_symbol_paths(&settings->symbols);
    if (error || (error = target_open_named(arguments, settings->name, &target)) ||
        (error = result_open(&json, settings->json, false)))
        return error;
    Symbolizer *symbolizer = symbolizer_create(&settings->symbols);
    CLEANUP(thread_report_deinit) ThreadReport report;
    error = stacks_take(target, symbolizer, settings->force, &report);
    symbolizer_destroy(symbolizer);
    if (error)
        return error;
    if (!is_standard_output(settings->json))
        text_write_threads(cli_text_output(stdout), &report);
    if (json.stream)
        json_write_threads(json.stream, &report);
    return (error = result_commit(&json)) ? error : finish_stream(stdout, "standard output");
}

static int command_stacks(char **words)
{
    Settings settings = {0};
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, &settings, &arguments);
    if (arguments.helped || error || (error = target_check_usage(&syntax, &arguments, settings.name)) ||
        (error = check_outputs(PATHS(settings.json), operand_paths(&arguments))))
        return cli_conclude(error, STATUS_BAD_USAGE);
    return cli_conclude(perform(&settings, &arguments), STATUS_FAILED);
}

const Command stacks_command = {&syntax, "show what every thread of a process or core is doing", command_stacks};
