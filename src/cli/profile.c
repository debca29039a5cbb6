/* inquest profile */
#include "cli/commands.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "cli/clashes.h"
#include "cli/files.h"
#include "cli/pacing.h"
#include "cli/targets.h"
#include "profile/rank.h"
#include "profile/saved.h"
#include "report/folded.h"
#include "report/html.h"
#include "report/pprof.h"
#include "report/profile.h"
#include "target/proc.h"
#include "target/spawn.h"

typedef enum { FORMAT_TEXT, FORMAT_COMPACT, FORMAT_FOLDED, FORMAT_PPROF, FORMAT_HTML, FORMAT_BY_NAME } Format;

typedef struct {
    const char *name;
    SamplingPlan plan;
    Limits limits;
    const char *on;
    uint64_t format;
    bool compact;
    const char *output;
    const char *json;
    bool idle;
    uint64_t top;
    uint64_t threshold;
    ProfileFilter filter;
    OptionList symbols;
    char **program; /* or NULL */
} Settings;

#define FIELD(field) .offset = offsetof(Settings, field)

enum { DEFAULT_SECONDS = 10, DEFAULT_RATE = 20, DEFAULT_TOP = 5, LIVE_OPTIONS = 8 };

/* The first LIVE_OPTIONS are for a live process. */
static const Option options[] = {
    {"name", "NAME", "the process of this name", OPTION_TEXT, FIELD(name)},
    {"probes", "N", "look at all threads N times", OPTION_NUMBER, FIELD(limits.probes), .minimum = 1,
     .maximum = INT32_MAX},
    {"sleep", "DURATION", "the time between probes (default: 50ms)", OPTION_DURATION, FIELD(plan.interval)},
    {"interval", "DURATION", "the same", OPTION_DURATION, FIELD(plan.interval)},
    {"duration", "DURATION", "end after this long (default: 10s; no limit for a PROGRAM, or with --probes or --on)",
     OPTION_DURATION, FIELD(limits.duration), .minimum = 1},
    {"on", "stall=DURATION", "wait until working threads are stuck that long, and report the seconds around it",
     OPTION_TEXT, FIELD(on)},
    {"keep", "DIR", "also store each probe there, as a mini dump and in a stack log", OPTION_TEXT, FIELD(plan.keep)},
    {"force", NULL, "stop a thread whose stack needs that, even where the program could tell", OPTION_FLAG,
     FIELD(plan.force)},
    {"idle", NULL, "also show the threads that wait for work", OPTION_FLAG, FIELD(idle)},
    {"no-idle", NULL, "leave those out of the formats other than text, too", OPTION_FLAG, FIELD(filter.drops_idle)},
    {"top", "N", "show N entries of each kind; 0 shows all, with every stack and frame (default: 5)", OPTION_NUMBER,
     FIELD(top), .maximum = INT32_MAX},
    {"compact", NULL, "print a line for each stack: COUNT innermost,caller,...", OPTION_FLAG, FIELD(compact)},
    {"format", "text|compact|folded|pprof|html", "the form of the report (default: by the name of -o, or else text)",
     OPTION_CHOICE, FIELD(format)},
    {"output", "FILE", "write the report here", OPTION_TEXT, 'o', FIELD(output)},
    {"json", "FILE", "also write it as JSON; - prints that in place of the report", OPTION_TEXT, FIELD(json)},
    {"clean-stack", NULL, "leave out offsets, argument lists and template arguments", OPTION_FLAG,
     FIELD(filter.clean_names)},
    {"only-my-code", NULL, "leave out the frames of system libraries", OPTION_FLAG, FIELD(filter.only_own_code)},
    {"min-threshold", "N", "leave out what has fewer than N samples", OPTION_NUMBER, FIELD(threshold),
     .maximum = INT64_MAX},
    {"thread", "GLOB", "only the threads whose name or ID matches; repeatable", OPTION_LIST, FIELD(filter.threads)},
    {"symbols", "DIR", "also look for programs, libraries and debug files under DIR; repeatable", OPTION_LIST,
     FIELD(symbols)},
    {0},
};

static const Syntax syntax = {
    .name = "profile",
    .usage = "[OPTION]... PID | --name NAME | -- PROGRAM [ARGUMENT]... | FILE...\n\n"
             "Shows where threads spend their time, and on which locks. A FILE is a folder of --keep, a core,\n"
             "or the saved output of gdb's \"thread apply all bt\".",
    .epilogue = USUAL_STATUSES,
    .options = options,
    .reads_dotnet = true};

static void write_report(const Settings *settings, const Profile *profile, FILE *stream)
{
    switch ((Format)settings->format) {
    case FORMAT_BY_NAME:
    case FORMAT_TEXT:
        return text_write_profile(cli_text_output(stream), profile, settings->idle, settings->top);
    case FORMAT_COMPACT:
    case FORMAT_FOLDED:
        return folded_write_profile(stream, profile, settings->format == FORMAT_FOLDED ? LINES_FOLDED : LINES_COMPACT,
                                    settings->threshold);
    case FORMAT_PPROF:
        return pprof_write_profile(stream, profile);
    case FORMAT_HTML:
        return html_write_profile(stream, profile, settings->idle);
    }
}

static Error *gather(const Settings *settings, const Arguments *arguments, const Child *child, Profile *profile)
{
    Symbolizer *symbolizer = symbolizer_create(&settings->symbols);
    Target *target = NULL;
    Error *error;
    int pid;
    if (!child->pid && !settings->name && !parse_pid(arguments->operands[0], &pid))
        error = profile_read_saved(arguments->operands, arguments->operand_count, symbolizer, profile);
    else if (!(error = child->pid ? target_open_process(child->pid, &target)
                                  : target_open_named(arguments, settings->name, &target)))
        error = profile_live(target, symbolizer, &settings->plan, settings->limits, profile);
    symbolizer_destroy(symbolizer);
    return error;
}

/* What we have started does not outlive us. */
static void end_program(Child *child)
{
    bool is_ours = proc_is_alive(proc_live_thread(child->pid));
    if (is_ours)
        kill(child->pid, SIGTERM);
    int status = child_wait(child);
    char ending[32];
    Writer writer = WRITER_OVER(ending);
    signal_name(&writer, WTERMSIG(status));
    AUTO_FREE char *news = is_ours               ? copy_text("the program was still running, and has been sent SIGTERM")
                           : WIFSIGNALED(status) ? format_text("the program was ended by %s", ending)
                                                 : format_text("the program's exit status was %d", WEXITSTATUS(status));
    if (is_ours || status != 0)
        cli_complain(news);
}

static Error *publish(const Settings *settings, Profile *profile, Result *report, Result *json)
{
    profile_filter(profile, &settings->filter);
    profile_rank(profile, settings->threshold);
    if (report->stream)
        write_report(settings, profile, report->stream);
    if (json->stream)
        json_write_profile(json->stream, profile);
    for (size_t i = 0; settings->format != FORMAT_TEXT && i < profile->notes.count; i++)
        cli_complain(profile->notes.items[i]);
    Error *error = result_commit(report);
    return error ? error : result_commit(json);
}

static Error *open_results(const Settings *settings, Result *report, Result *json)
{
    Error *error = results_open(settings->output, settings->json, report, json);
    if (!error && report->stream && settings->format >= FORMAT_PPROF && isatty(fileno(report->stream)))
        return error_create(0, "that format is not for a terminal; give a file with -o");
    return error;
}

static Error *perform(const Settings *settings, const Arguments *arguments)
{
    CLEANUP(result_close) Result report = {0}, json = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    Child child = {0};
    int status;
    Error *error = check_symbol_paths(&settings->symbols);
    if (error || (error = open_results(settings, &report, &json)) ||
        (settings->program && (error = child_spawn(&child, settings->program, environ, &status))))
        return error;
    error = gather(settings, arguments, &child, &profile);
    Error *later = !error || (profile.timed && settings->plan.keep && profile.probes.count)
                       ? publish(settings, &profile, &report, &json)
                       : NULL;
    if (child.pid)
        end_program(&child);
    if (error)
        error_destroy(later);
    return error ? error : later;
}

static Error *parse_trigger(Settings *settings)
{
    static const Option kinds[] = {{"on stall", "DURATION", "", OPTION_DURATION, FIELD(plan.stall), .minimum = 1}, {0}};
    settings->plan.threads = settings->filter.threads;
    const char *value = text_after_any_case(settings->on, "stall=");
    if (!value)
        return usage_error(&syntax, "--on takes stall=DURATION, such as stall=500ms");
    char message[256];
    Writer writer = WRITER_OVER(message);
    AUTO_FREE char *word = format_text("--on stall=%s", value);
    if (!option_parse(&(OptionParser){kinds, settings, 0, &writer, NULL}, (char *[]){word, NULL}))
        return usage_error(&syntax, message);
    return settings->plan.keep ? usage_error(&syntax, "--on keeps only a window, so it does not go with --keep") : NULL;
}

static Format format_for(const char *path)
{
    static const char *const patterns[] = {
        [FORMAT_FOLDED] = "*.folded", [FORMAT_PPROF] = "*.pb.gz", [FORMAT_HTML] = "*.html"};
    for (size_t i = FORMAT_FOLDED; path && i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], path, FNM_CASEFOLD) == 0)
            return (Format)i;
    return FORMAT_TEXT;
}

static Error *check_usage(Settings *settings, const Arguments *arguments)
{
    int pid;
    size_t ids = 0;
    for (size_t i = 0; i < arguments->operand_count; i++)
        ids += parse_pid(arguments->operands[i], &pid);
    size_t files = arguments->operand_count - ids;
    if (ids + (files > 0) + (settings->name != NULL) + (settings->program != NULL) != 1 ||
        (settings->program && !*settings->program))
        return usage_error(&syntax, "give one process, a program after --, or saved samples");
    if (files && arguments->given & ((1U << LIVE_OPTIONS) - 1))
        return usage_error(&syntax, "saved samples take no options about sampling; to run a program, put -- before it");
    if (settings->compact && settings->format != FORMAT_COMPACT && settings->format != FORMAT_BY_NAME)
        return usage_error(&syntax, "give --compact or --format, not both");
    if (settings->idle && settings->filter.drops_idle)
        return usage_error(&syntax, "give --idle or --no-idle, not both");

    settings->format = settings->compact                    ? FORMAT_COMPACT
                       : settings->format == FORMAT_BY_NAME ? format_for(settings->output)
                                                            : settings->format;
    if (!settings->limits.duration && !settings->limits.probes && !settings->on && !settings->program)
        settings->limits.duration = (uint64_t)DEFAULT_SECONDS * NANOSECONDS;
    Error *error = settings->on ? parse_trigger(settings) : NULL;
    return error ? error : check_outputs(PATHS(settings->output, settings->json), operand_paths(arguments));
}

static int command_profile(char **words)
{
    Settings settings = {.plan.interval = NANOSECONDS / DEFAULT_RATE, .top = DEFAULT_TOP, .format = FORMAT_BY_NAME};
    settings.program = arguments_split_program(words);
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, &settings, &arguments);
    if (arguments.helped || error || (error = check_usage(&settings, &arguments)))
        return cli_conclude(error, STATUS_BAD_USAGE);
    return cli_conclude(perform(&settings, &arguments), STATUS_FAILED);
}

const Command profile_command = {&syntax, "show where threads spend their time, and on which locks", command_profile};
