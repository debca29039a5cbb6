/* inquest triage */
#include "cli/commands.h"

#include "cli/clashes.h"
#include "cli/files.h"
#include "cli/meter.h"
#include "report/triage.h"
#include "triage/triage.h"

enum { USUAL_TOP = 10 };

typedef struct {
    uint64_t format;
    const char *output;
    const char *json;
    uint64_t top;
    OptionList symbols;
} Settings;

#define FIELD(field) .offset = offsetof(Settings, field)

static const Option options[] = {
    {"format", "text|html", "the form of the report (default: by the name of -o, or else text)", OPTION_CHOICE,
     FIELD(format)},
    {"output", "FILE", "write the report here", OPTION_TEXT, 'o', FIELD(output)},
    {"json", "FILE", "also write it as JSON; - prints that in place of the report", OPTION_TEXT, FIELD(json)},
    {"top", "N", "how many causes have their examples in the text (default 10); 0 for all", OPTION_NUMBER, FIELD(top),
     .maximum = UINT32_MAX},
    {"symbols", "DIR", "also look for programs, libraries and debug files under DIR; repeatable", OPTION_LIST,
     FIELD(symbols)},
    {0},
};

static const Syntax syntax = {
    .name = "triage",
    .usage = "[OPTION]... PATH...\n\n"
             "Groups the reports in records, logs and cores by their cause, with counts, the first and last sighting,\n"
             "and an example. A folder stands for all files beneath it, and - for standard input.",
    .epilogue = "Exit status: 0 done, even if files were skipped; 1 failed, or nothing could be read; 2 bad usage.",
    .options = options,
    .reads_dotnet = true};

static Error *perform(const Settings *settings, char *const *paths)
{
    CLEANUP(result_close) Result report = {0}, json = {0};
    bool is_page;
    Error *error = check_symbol_paths(&settings->symbols);
    if (error || (error = results_open(settings->output, settings->json, &report, &json)) ||
        (error = choose_page(&report, settings->format, &is_page)))
        return error;
    CLEANUP(triage_deinit) Triage triage;
    meter_show_only();
    meter_allow(true);
    triage_read(paths, &settings->symbols, &triage);
    meter_clear();
    if (is_page)
        html_write_triage(report.stream, &triage);
    else if (report.stream)
        text_write_triage(cli_text_output(report.stream), &triage, settings->top);
    if (json.stream)
        json_write_triage(json.stream, &triage);
    if ((error = result_commit(&report)) || (error = result_commit(&json)))
        return error;
    return triage.skipped.count > 0 && triage.reports + triage.clean.count == 0
               ? error_create(0, "nothing could be read: %s", triage.skipped.items[0])
               : NULL;
}

static int command_triage(char **words)
{
    Settings settings = {.format = PAGE_BY_NAME, .top = USUAL_TOP};
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, &settings, &arguments);
    if (!error && !arguments.helped && arguments.operand_count == 0)
        error = usage_error(&syntax, "give the files or folders to read");
    if (arguments.helped || error ||
        (error = check_outputs(PATHS(settings.output, settings.json), operand_paths(&arguments))))
        return cli_conclude(error, STATUS_BAD_USAGE);
    return cli_conclude(perform(&settings, arguments.operands), STATUS_FAILED);
}

const Command triage_command = {&syntax, "group many records, logs and cores by their cause", command_triage};
