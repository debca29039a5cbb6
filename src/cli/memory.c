/* inquest memory */
#include "cli/commands.h"

#include "cli/clashes.h"
#include "cli/files.h"
#include "cli/targets.h"
#include "footprint/footprint.h"
#include "report/footprint.h"

enum { USUAL_TOP = 10 };

typedef struct {
    const char *name;
    const char *output;
    const char *since;
    const char *json;
    bool no_heap;
    uint64_t top;
    OptionList symbols;
} Settings;

#define FIELD(field) .offset = offsetof(Settings, field)

static const Option options[] = {
    {"name", "NAME", "the process of this name", OPTION_TEXT, FIELD(name)},
    {"output", "FILE", "save the figures, for a later --since", OPTION_TEXT, 'o', FIELD(output)},
    {"since", "FILE", "show what has grown since these figures were saved", OPTION_TEXT, FIELD(since)},
    {"no-heap", NULL, "do not walk the heap, and so do not stop the process at all", OPTION_FLAG, FIELD(no_heap)},
    {"top", "N", "how many types or sizes to show (default 10); 0 for all", OPTION_NUMBER, FIELD(top),
     .maximum = INT32_MAX},
    {"json", "FILE", "also write the figures as JSON; - prints them in place of the text", OPTION_TEXT, FIELD(json)},
    {"symbols", "DIR", "also look for programs, libraries and debug files under DIR; repeatable", OPTION_LIST,
     FIELD(symbols)},
    {0},
};

static const Syntax syntax = {
    .name = "memory",
    .usage = "[OPTION]... PID | CORE | --name NAME\n\n"
             "Shows where the memory of a process is, and what has grown. It is stopped only while its heap is walked.",
    .epilogue = USUAL_STATUSES,
    .options = options,
    .reads_dotnet = true};

/* Only newly saved figures may take the place of those that they are compared with. */
static Error *check_usage(const Settings *settings, const Arguments *arguments)
{
    Error *error = target_check_usage(&syntax, arguments, settings->name);
    if (error || (error = check_outputs(PATHS(settings->output, settings->json), operand_paths(arguments))))
        return error;
    return check_outputs(PATHS(settings->json), PATHS(settings->since));
}

static Error *take(const Settings *settings, const Arguments *arguments, Footprint *footprint)
{
    Target *target;
    Error *error = target_open_named(arguments, settings->name, &target);
    if (error)
        return error;
    Symbolizer *symbolizer = symbolizer_create(&settings->symbols);
    Subject subject;
    if (!(error = subject_init(&subject, target, symbolizer)))
        error = footprint_take(&subject, settings->no_heap ? WALK_NO_HEAP : WALK_FOR_GROUPS, footprint);
    subject_deinit(&subject);
    symbolizer_destroy(symbolizer);
    return error;
}

static Error *perform(const Settings *settings, const Arguments *arguments)
{
    CLEANUP(footprint_deinit) Footprint footprint = {0}, earlier = {0};
    CLEANUP(result_close) Result output = {0}, json = {0};
    Error *error = check_symbol_paths(&settings->symbols);
    if (error || (settings->since && (error = footprint_read(settings->since, &earlier))) ||
        (error = result_open(&output, settings->output, false)) ||
        (error = result_open(&json, settings->json, false)) || (error = take(settings, arguments, &footprint)))
        return error;
    if (output.stream)
        json_write_footprint(output.stream, &footprint);
    if (settings->since)
        footprint_compare(&footprint, &earlier);
    if (!is_standard_output(settings->json) && !is_standard_output(settings->output))
        text_write_footprint(cli_text_output(stdout), &footprint, settings->top);
    if (json.stream)
        json_write_footprint(json.stream, &footprint);
    return (error = result_commit(&output)) || (error = result_commit(&json))
               ? error
               : finish_stream(stdout, "standard output");
}

static int command_memory(char **words)
{
    Settings settings = {.top = USUAL_TOP};
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, &settings, &arguments);
    if (arguments.helped || error || (error = check_usage(&settings, &arguments)))
        return cli_conclude(error, STATUS_BAD_USAGE);
    return cli_conclude(perform(&settings, &arguments), STATUS_FAILED);
}

const Command memory_command = {&syntax, "show where the memory of a process or core is, and what has grown",
                                command_memory};
