/* inquest memcheck, which is also inquest-memcheck */
#include "cli/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/clashes.h"
#include "cli/files.h"
#include "launch/run.h"
#include "report/memcheck.h"
#include "report/suppressions.h"
#include "symbols/symbolizer.h"
#include "target/spawn.h"

#define BLIND_SPOTS "It does not find uninitialized reads, or overruns of arrays on the stack."
#define LEAK_KINDS "definite|indirect|reachable|possible" /* the first three as LeakClass */

enum { NO, YES };
enum { LEAK_CHECK_NO, LEAK_CHECK_SUMMARY, LEAK_CHECK_YES };
enum { DEFINITE = 1 << LEAK_DIRECT };

typedef struct {
    Options run; /* first, so that the rows of both tables have their fields in it */
    uint64_t tool;
    uint64_t leak_check;
    uint64_t show_reachable;
    uint64_t shown_kinds;
    uint64_t failing_kinds;
    uint64_t gen_suppressions;
    uint64_t track_fds;
    uint64_t exit_on_first_error;
    uint64_t log_fd;
    const char *log_file;
    bool version;
    TextList ignored;
    FILE *log;
} Settings;

#define FIELD(field) .offset = offsetof(Settings, field)

static const Option options[] = {
    {"tool", "memcheck", "there is no other", OPTION_CHOICE, FIELD(tool)},
    {"quiet", NULL, "print only findings, and what could not be checked or honoured", OPTION_FLAG, 'q',
     FIELD(run.quiet)},
    {"error-exitcode", "N", "exit status after an error (default 0: the program's own)", OPTION_NUMBER,
     FIELD(run.error_exitcode), .maximum = 255},
    {"exit-on-first-error", "no|yes", "end the process at its first error", OPTION_CHOICE, FIELD(exit_on_first_error)},
    {"leak-check", "no|summary|yes|full", "with yes or full, list the leaks and count them as errors", OPTION_CHOICE,
     FIELD(leak_check)},
    {"show-leak-kinds", LEAK_KINDS, "which leaks to list (default definite); none is ever only possible", OPTION_SET,
     FIELD(shown_kinds)},
    {"show-reachable", "no|yes", "list all kinds", OPTION_CHOICE, FIELD(show_reachable)},
    {"errors-for-leak-kinds", LEAK_KINDS, "which leaks are errors (default definite)", OPTION_SET,
     FIELD(failing_kinds)},
    {"track-fds", "no|yes|all", "also check descriptors", OPTION_CHOICE, FIELD(track_fds)},
    {"num-callers", "N", "frames kept in each stack, at most 256 (default 32)", OPTION_NUMBER, FIELD(run.frames),
     .minimum = 1, .maximum = 500},
    {"suppressions", "FILE", "leave out what this file names; repeatable", OPTION_LIST, FIELD(run.suppressions)},
    {"gen-suppressions", "no|yes|all", "end the log with a suppression for each finding", OPTION_CHOICE,
     FIELD(gen_suppressions)},
    {"malloc-fill", "BYTE", "fill new blocks with this byte, such as 0xab", OPTION_NUMBER, FIELD(run.fill),
     .maximum = 255},
    {"freelist-vol", "SIZE", "how much freed memory is kept from reuse", OPTION_SIZE, FIELD(run.quarantine),
     .maximum = 1024UL * GIB},
    {"log-file", "FILE", "write the log here; %p is inquest's process ID, and %q{NAME} a variable", OPTION_TEXT,
     FIELD(log_file)},
    {"log-fd", "N", "or to this descriptor (default 2)", OPTION_NUMBER, FIELD(log_fd), .maximum = INT32_MAX},
    {"version", NULL, "print the version", OPTION_FLAG, FIELD(version)},
    {0},
};

static const Syntax syntax = {
    .name = "memcheck",
    .usage =
        "[OPTION]... PROGRAM [ARGUMENT]...\n"
        "       inquest-memcheck [OPTION]... PROGRAM [ARGUMENT]...\n\n"
        "Stands in for Valgrind, with its flags and the words of its log, as for 'ctest -T memcheck'.\n" BLIND_SPOTS
        "\nThe log names each flag that is not honoured. It also takes --guard, --focus, --underrun, --align and "
        "--check\nof 'inquest run'. Children are always checked.",
    .epilogue = "Exit status: that of --error-exitcode after an error; otherwise as for 'inquest run'.",
    .options = options,
    .runs_program = true};

static bool is_named(const char *word, const char *name)
{
    const char *rest = text_after(word, "--") ? text_after(word + 2, name) : NULL;
    return rest && (!*rest || *rest == '=');
}

static const Option *table_for(const char *word)
{
    static const char *const of_run[] = {"guard", "focus", "underrun", "align", "check"};
    for (const Option *option = options; option->help; option++)
        if (is_named(word, option->name) || text_equal(word, "-q"))
            return options;
    for (size_t i = 0; i < COUNT_OF(of_run); i++)
        if (is_named(word, of_run[i]))
            return option_table;
    return NULL;
}

/* These ask for what is done anyway. */
static bool changes_nothing(const char *word)
{
    static const char *const words[] = {"--trace-children=yes",
                                        "--undef-value-errors=no",
                                        "--track-origins=no",
                                        "--demangle=yes",
                                        "--error-limit=no",
                                        "--read-inline-info=yes",
                                        "--leak-resolution=high",
                                        "--keep-debuginfo=yes",
                                        "--xml=no",
                                        "--vgdb=no"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (text_equal(word, words[i]))
            return true;
    return is_named(word, "show-possibly-lost");
}

/* Moves `*words` on to the program. */
static Error *parse(Settings *settings, char ***words)
{
    char reason[512];
    Writer writer = WRITER_OVER(reason);
    for (size_t taken; **words && ***words == '-'; *words += taken) {
        taken = 1;
        if (text_equal(**words, "--")) {
            ++*words;
            break;
        }
        settings->shown_kinds = is_named(**words, "show-leak-kinds") ? 0 : settings->shown_kinds;
        settings->failing_kinds = is_named(**words, "errors-for-leak-kinds") ? 0 : settings->failing_kinds;
        OptionParser parser = {.table = table_for(**words), .values = settings, .error = &writer};
        if (parser.table && (taken = option_parse(&parser, *words)) == 0)
            return usage_error(&syntax, reason);
        settings->run.given |= parser.table == option_table ? parser.given : 0;
        if (!parser.table && !changes_nothing(**words))
            text_list_add_once(&settings->ignored, copy_text(**words));
    }
    return **words || settings->version ? NULL : usage_error(&syntax, "no program to run");
}

static void translate(Settings *settings)
{
    Options *run = &settings->run;
    if (settings->show_reachable == YES)
        settings->shown_kinds = UINT64_MAX;
    if (settings->leak_check < LEAK_CHECK_YES)
        settings->shown_kinds = settings->failing_kinds = 0;
    bool wants_reachable = (settings->shown_kinds | settings->failing_kinds) >> LEAK_REACHABLE & 1;
    run->leaks = settings->leak_check == LEAK_CHECK_NO ? LEAKS_OFF : wants_reachable ? LEAKS_ALL : LEAKS_REPORT;
    run->leak_limit = 0;
    run->lacks_debugger = true;
    run->frames = min_u64(run->frames, MAX_FRAMES);
    run->keep_going = settings->exit_on_first_error == NO;
    run->checks |= (uint64_t)(settings->track_fds != NO) << CHECK_FDS;
}

static Error *expand_name(const char *pattern, Writer *name)
{
    while (*pattern) {
        const char *variable = text_after(pattern, "%q{"), *end = variable ? strchr(variable, '}') : NULL;
        AUTO_FREE char *key = end ? copy_text_prefix(variable, (size_t)(end - variable)) : NULL;
        const char *value = key ? getenv(key) : NULL;
        if (value)
            writer_text(name, value);
        else if (key)
            return error_create(0, "--log-file names the variable %s, which is not set", key);
        else if (text_after(pattern, "%p"))
            writer_format(name, "%d", getpid());
        else if (*pattern != '%' || pattern[1] == '%')
            writer_char(name, *pattern);
        else
            return error_create(0, "in --log-file, %% must be followed by p, q{NAME} or %%");
        pattern = end ? end + 1 : pattern + 1 + (*pattern == '%');
    }
    return name->overflowed ? error_create(ENAMETOOLONG, "cannot write to --log-file") : NULL;
}

static Error *open_log(Settings *settings)
{
    char path[PATH_MAX];
    Writer writer = WRITER_OVER(path);
    if (settings->log_file) {
        Error *error = expand_name(settings->log_file, &writer);
        return error || (error = check_outputs(PATHS(path), (Paths){0})) ? error : open_stream(path, &settings->log);
    }
    int fd = fcntl((int)settings->log_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    settings->log = fd < 0 ? NULL : fdopen(fd, "w");
    return settings->log ? NULL : error_create(errno, "cannot write to descriptor %lu", settings->log_fd);
}

static void on_finding(const Finding *finding, void *settings)
{
    memcheck_write_finding(((Settings *)settings)->log, finding, 0, 0);
    fflush(((Settings *)settings)->log);
}

static void on_message(const char *text, void *settings)
{
    memcheck_write_line(((Settings *)settings)->log, getpid(), "%s", text);
    fflush(((Settings *)settings)->log);
}

/* Valgrind has the C and C++ libraries free what they keep for themselves, such as the buffer of stdout. */
static bool is_kept_by_libraries(const Finding *finding)
{
    const FrameList *frames = &finding->stacks[ROLE_ALLOCATED].frames;
    if (finding->incident.leak.leak_class != LEAK_REACHABLE || frames->count < 2)
        return false;
    const Frame *caller = &frames->items[1];
    while (caller + 1 < frames->items + frames->count && caller->function &&
           (strstr(caller->function, "dup") || strstr(caller->function, "asprintf")))
        caller++; /* these hand the block to whoever called them */
    return frame_is_replaced(caller) || (caller->module && is_runtime_library(caller->module));
}

static bool is_among(uint64_t kinds, const Finding *finding)
{
    return finding->incident.kind == KIND_LEAK && (kinds >> finding->incident.leak.leak_class & 1) &&
           !is_kept_by_libraries(finding);
}

/* Returns how many errors there were. */
static uint64_t write_ending(const Settings *settings, const RunResult *result)
{
    uint64_t errors = 0;
    size_t contexts = 0, records = 0, record = 0;
    VECTOR_EACH (finding, &result->findings)
        records += is_among(settings->shown_kinds, finding);
    VECTOR_EACH (finding, &result->findings) {
        Kind kind = finding->incident.kind;
        bool is_error = kind_fails_run(kind) || kind_is_crash(kind) || is_among(settings->failing_kinds, finding);
        errors += !is_error ? 0 : kind == KIND_LEAK ? 1 : finding->count;
        contexts += is_error;
        if (kind == KIND_FD_LEAK || is_among(settings->shown_kinds, finding))
            memcheck_write_finding(settings->log, finding, record += kind == KIND_LEAK, records);
    }
    if (settings->gen_suppressions != NO)
        suppressions_write(settings->log, result);
    if (result->killed_by)
        memcheck_write_line(settings->log, getpid(), "Process terminating with default action of signal %d",
                            result->killed_by);
    if (result->ended_early && settings->leak_check != LEAK_CHECK_NO)
        memcheck_write_line(settings->log, getpid(),
                            "a process was ended before its check for leaks, so no totals cover it");
    if (result->failed_leak_checks > 0)
        memcheck_write_line(settings->log, getpid(), "leaks could not be checked in every process");
    if (!settings->run.quiet && result->leak_checks > 0)
        memcheck_write_leak_totals(settings->log, getpid(), result);
    if (!settings->run.quiet && result->processes > 0)
        memcheck_write_line(settings->log, getpid(),
                            "ERROR SUMMARY: %lu errors from %zu contexts (suppressed: %lu from %lu)", errors, contexts,
                            result->suppressed, result->suppressed);
    return errors;
}

static Error *perform(Settings *settings, char **program, int *status)
{
    if (!settings->run.quiet) {
        on_message("inquest-memcheck " INQUEST_VERSION ", in place of Valgrind. " BLIND_SPOTS, settings);
        char line[4 * KIB];
        Writer writer = WRITER_OVER(line);
        for (char **word = program; *word; word++)
            writer_format(&writer, " %s", *word);
        memcheck_write_line(settings->log, getpid(), "Command:%s", line);
    }
    VECTOR_EACH (word, &settings->ignored)
        memcheck_write_line(settings->log, getpid(), "inquest-memcheck cannot honour %s, and runs without it", *word);
    fflush(settings->log);
    CLEANUP(run_result_deinit) RunResult result;
    Error *error = launch_run(&settings->run, program, &(RunObserver){on_finding, on_message, NULL, settings}, &result);
    *status = result.status;
    if (error)
        return error;
    if (write_ending(settings, &result) > 0 && settings->run.error_exitcode && !result.killed_by)
        *status = (int)settings->run.error_exitcode;
    if ((error = finish_stream(settings->log, "the log")) && *status == 0)
        *status = STATUS_OWN_FAILURE;
    if (result.interrupted && getsid(0) != getpid())
        obey_signal(SIGINT);
    return error;
}

static int command_memcheck(char **words)
{
    if (*words && (text_equal(*words, "--help") || text_equal(*words, "-h"))) {
        syntax_print_help(&syntax);
        return EXIT_SUCCESS;
    }
    Settings settings = {.run = options_default(),
                         .leak_check = LEAK_CHECK_SUMMARY,
                         .shown_kinds = DEFINITE,
                         .failing_kinds = DEFINITE,
                         .log_fd = STDERR_FILENO};
    settings.run.error_exitcode = 0;
    int status = STATUS_OWN_FAILURE;
    Error *error = parse(&settings, &words);
    translate(&settings);
    if (!error && settings.version) {
        puts("inquest-memcheck " INQUEST_VERSION);
        status = EXIT_SUCCESS;
    } else if (!error && !(error = open_log(&settings))) {
        error = perform(&settings, words, &status);
        fclose(settings.log);
    }
    cli_conclude(error, status);
    text_list_deinit(&settings.ignored);
    return status;
}

const Command memcheck_command = {&syntax, "run a program as Valgrind would, for ctest and the like", command_memcheck};
