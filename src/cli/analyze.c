/* inquest analyze */
#include "cli/commands.h"

#include <string.h>

#include "analyze/analyze.h"
#include "cli/clashes.h"
#include "cli/files.h"
#include "cli/meter.h"
#include "cli/targets.h"
#include "report/analysis.h"
#include "report/sarif.h"

enum { STATUS_FOUND = 99 };

typedef struct {
    const char *name;
    uint64_t format;
    const char *output;
    const char *json;
    const char *sarif;
    OptionList fail_on;
    uint64_t fatal_kinds; /* a bit for each */
    OptionList symbols;
} Settings;

#define FIELD(field) .offset = offsetof(Settings, field)

static const Option options[] = {
    {"name", "NAME", "the process of this name", OPTION_TEXT, FIELD(name)},
    {"format", "text|html", "the form of the report (default: by the name of -o, or else text)", OPTION_CHOICE,
     FIELD(format)},
    {"output", "FILE", "write the report here", OPTION_TEXT, 'o', FIELD(output)},
    {"json", "FILE", "also write it as JSON; - prints that in place of the report", OPTION_TEXT, FIELD(json)},
    {"sarif", "FILE", "also write the findings as SARIF, for code scanning", OPTION_TEXT, FIELD(sarif)},
    {"fail-on", "KINDS", "exit with 99 after a finding of these kinds, such as deadlock,leak; or any", OPTION_LIST,
     FIELD(fail_on)},
    {"symbols", "DIR", "also look for programs, libraries and debug files under DIR; repeatable", OPTION_LIST,
     FIELD(symbols)},
    {0},
};

static const Syntax syntax = {
    .name = "analyze",
    .usage = "[OPTION]... PID | CORE | --name NAME\n\n"
             "Says what is wrong: a crash, deadlocks, contention, heap corruption, leaks, fragmentation, limits.\n"
             "For .NET also exceptions, starvation, async hangs, a blocked finalizer, and what grows.\n"
             "A process is stopped while its memory is copied.",
    .epilogue = "Exit status: 0 done, 1 failed, 2 bad usage, 99 see --fail-on.",
    .options = options,
    .reads_dotnet = true};

static Error *publish(bool is_page, const Analysis *analysis, const char *target, Result *report, Result *json)
{
    if (is_page)
        html_write_analysis(report->stream, analysis);
    else if (report->stream)
        text_write_analysis(cli_text_output(report->stream), analysis, target);
    if (json->stream)
        json_write_analysis(json->stream, analysis);
    Error *error = result_commit(report);
    return error ? error : result_commit(json);
}

static Error *publish_sarif(const Analysis *analysis, Result *sarif)
{
    CLEANUP(text_list_deinit) TextList gaps = {0};
    VECTOR_EACH (check, &analysis->checks)
        if (!check->was_made)
            *VECTOR_ADD(&gaps) = format_text("not checked: %s: %s", check->name, check->result);
    if (sarif->stream)
        sarif_write(sarif->stream, &analysis->findings, &gaps, true);
    return result_commit(sarif);
}

static Error *perform(const Settings *settings, const Arguments *arguments, bool *is_fatal)
{
    CLEANUP(result_close) Result report = {0}, json = {0}, sarif = {0};
    Target *target;
    Error *error = check_symbol_paths(&settings->symbols);
    if (error || (error = results_open(settings->output, settings->json, &report, &json)) ||
        (error = result_open(&sarif, settings->sarif, false)))
        return error;
    bool is_page;
    if ((error = choose_page(&report, settings->format, &is_page)) ||
        (error = target_open_named(arguments, settings->name, &target)))
        return error;
    AUTO_FREE char *name =
        target_is_live(target) ? format_text("%d", target_pid(target)) : copy_text(arguments->operands[0]);
    Symbolizer *symbolizer = symbolizer_create(&settings->symbols);
    Subject subject;
    CLEANUP(analysis_deinit) Analysis analysis = {0};
    meter_install();
    meter_allow(true);
    if (!(error = subject_init(&subject, target, symbolizer)))
        error = analyze(&subject, &analysis);
    meter_clear();
    subject_deinit(&subject);
    symbolizer_destroy(symbolizer);
    VECTOR_EACH (finding, &analysis.findings)
        *is_fatal |= settings->fatal_kinds >> finding->incident.kind & 1;
    error = error ? error : publish(is_page, &analysis, name, &report, &json);
    return error ? error : publish_sarif(&analysis, &sarif);
}

static Error *refuse_kind(const char *word)
{
    char reason[2 * KIB];
    Writer writer = WRITER_OVER(reason);
    writer_format(&writer, "--fail-on does not know the kind '%s'; it takes any", word);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        if (kind_names[kind])
            writer_format(&writer, ", %s", kind_names[kind]);
    return usage_error(&syntax, reason);
}

static Error *parse_kinds(Settings *settings, const char *list)
{
    AUTO_FREE char *words = copy_text(list);
    for (char *rest = words, *word; (word = strtok_r(rest, ", ", &rest));) {
        uint64_t kinds = strcasecmp(word, "any") == 0 || strcasecmp(word, "all") == 0 ? UINT64_MAX : 0;
        for (Kind kind = 0; kind < KIND_COUNT; kind++)
            kinds |= kind_names[kind] && strcasecmp(word, kind_names[kind]) == 0 ? 1UL << kind : 0;
        if (!kinds)
            return refuse_kind(word);
        settings->fatal_kinds |= kinds;
    }
    return NULL;
}

static Error *check_usage(Settings *settings, const Arguments *arguments)
{
    Error *error = target_check_usage(&syntax, arguments, settings->name);
    for (size_t i = 0; i < settings->fail_on.count && !error; i++)
        error = parse_kinds(settings, settings->fail_on.items[i]);
    return error ? error
                 : check_outputs(PATHS(report_path(settings->output, settings->json), settings->json, settings->sarif),
                                 operand_paths(arguments));
}

static int command_analyze(char **words)
{
    Settings settings = {.format = PAGE_BY_NAME};
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, &settings, &arguments);
    if (arguments.helped || error || (error = check_usage(&settings, &arguments)))
        return cli_conclude(error, STATUS_BAD_USAGE);
    bool is_fatal = false;
    int status = cli_conclude(perform(&settings, &arguments, &is_fatal), STATUS_FAILED);
    return status || !is_fatal ? status : STATUS_FOUND;
}

const Command analyze_command = {&syntax, "say what is wrong with a process or core, with the evidence",
                                 command_analyze};
