/* inquest dump */
#include "cli/commands.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "cli/files.h"
#include "cli/targets.h"
#include "dump/dump.h"
#include "dump/triggers.h"

typedef struct {
    const char *name;
    const char *output;
    const char *folder;
    const char *exec;
    bool mini;
    bool compress;
    OptionList on;
    Triggers triggers;
    uint64_t count;
    uint64_t cool_down;
} Settings;

#define FIELD(field) .offset = offsetof(Settings, field)

static const Option options[] = {
    {"name", "NAME", "the process of this name", OPTION_TEXT, FIELD(name)},
    {"output", "FILE", "write it here; - is standard output (default: inquest-HOST-PID-N.core)", OPTION_TEXT, 'o',
     FIELD(output)},
    {"out", "DIR", "put the files into this folder", OPTION_TEXT, FIELD(folder)},
    {"mini", NULL, "keep only registers, stacks and the identity of the modules", OPTION_FLAG, FIELD(mini)},
    {"compress", NULL, "compress it with zstd", OPTION_FLAG, FIELD(compress)},
    {"on", "TRIGGER", "wait for cpu=PERCENT, rss=SIZE|N%, threads=N, fds=N or every=DURATION; repeatable", OPTION_LIST,
     FIELD(on)},
    {"count", "N", "with --on, write up to N dumps (default: 1)", OPTION_NUMBER, FIELD(count), .minimum = 1,
     .maximum = 1000000},
    {"cool-down", "DURATION", "after a dump, ignore the levels for this long (default: 10s)", OPTION_DURATION,
     FIELD(cool_down)},
    {"exec", "COMMAND", "run this in a shell after each dump, whose name is in $INQUEST_DUMP", OPTION_TEXT,
     FIELD(exec)},
    {0},
};

static const Syntax syntax = {.name = "dump",
                              .usage =
                                  "[OPTION]... PID | --name NAME\n\n"
                                  "Writes an ELF core of a process, which stands still meanwhile and then carries on.",
                              .epilogue = USUAL_STATUSES,
                              .options = options};

static void tell(const char *path, const DumpSummary *summary)
{
    AUTO_FREE char *text =
        format_text("wrote %s: %zu thread%s and %.1f MB of memory; the process stood still for %.1f ms",
                    is_standard_output(path) ? "the dump" : path, summary->threads, summary->threads == 1 ? "" : "s",
                    (double)summary->memory_bytes / MIB, (double)summary->pause_nanoseconds / 1e6);
    cli_complain(text);
    AUTO_FREE char *note =
        format_text("%zu KB could not be read, and are zeros in the dump", (size_t)summary->unreadable_bytes / KIB);
    if (summary->unreadable_bytes > 0)
        cli_complain(note);
}

/* The name goes by the environment, so that no shell reads it. */
static void run_after(const char *command, const char *path)
{
    setenv("INQUEST_DUMP", path, true);
    int child, status = 0;
    signal(SIGCHLD, SIG_DFL);
    int code = posix_spawn(&child, "/bin/sh", NULL, NULL, (char *[]){"sh", "-c", (char *)command, NULL}, environ);
    if (code)
        cli_conclude(error_create(code, "cannot start /bin/sh for --exec"), STATUS_FAILED);
    else if (waitpid(child, &status, 0) == child && status != 0)
        cli_complain("the command of --exec failed");
}

static Error *take(const Settings *settings, const Target *target)
{
    CLEANUP(result_close) Result result = {0};
    Error *error = settings->output ? result_open(&result, settings->output, true)
                                    : result_open_numbered(&result, settings->folder, target_pid(target),
                                                           settings->compress ? ".core.zst" : ".core");
    if (error)
        return error;
    DumpOutput output = {.fd = fileno(result.stream),
                         .form = settings->compress ? DUMP_COMPRESSED
                                 : result.file      ? DUMP_SPARSE
                                                    : DUMP_PLAIN};
    if (isatty(output.fd))
        return error_create(0, "a dump is not written to a terminal; redirect it, or give a file");
    AUTO_FREE char *path = copy_text(result.path);
    sighandler_t usual = signal(SIGXFSZ, SIG_IGN);
    DumpSummary summary;
    error = dump_write(target, settings->mini, &output, &summary);
    if (!error)
        error = output.code ? error_create(output.code, "cannot write to %s", path) : result_commit(&result);
    signal(SIGXFSZ, usual);
    if (error)
        return error;
    tell(path, &summary);
    if (settings->exec)
        run_after(settings->exec, path);
    return NULL;
}

/* Better now than when the trigger has come. */
static Error *check_destination(const Settings *settings)
{
    AUTO_FREE char *file = copy_text(settings->output);
    if (is_standard_output(file) || (file && access(file, W_OK) == 0))
        return NULL;
    const char *folder = file ? dirname(file) : settings->folder ? settings->folder : ".";
    Error *error = settings->folder ? make_folder(folder) : NULL;
    return error || access(folder, W_OK) == 0 ? error : error_create(errno, "cannot write into %s", folder);
}

static Error *watch(const Settings *settings, const Target *target)
{
    int pid = target_pid(target);
    AUTO_FREE char *waiting = format_text("watching process %d", pid),
                   *ended = format_text("process %d has ended or replaced its program", pid);
    cli_complain(waiting);
    Error *error = NULL;
    for (uint64_t taken = 0; taken < settings->count && !error; taken++) {
        AUTO_FREE char *reason = triggers_await(&settings->triggers, target, taken ? settings->cool_down : 0);
        if (!reason && taken == 0)
            return error_create(0, "%s before any trigger, so there is no dump", ended);
        AUTO_FREE char *news = reason ? format_text("dumping process %d, as %s", pid, reason) : copy_text(ended);
        cli_complain(news);
        if (!reason)
            break;
        error = take(settings, target);
    }
    return error;
}

static Error *perform(const Settings *settings, const Arguments *arguments)
{
    CLEANUP(target_close) Target *target = NULL;
    Error *error = target_open_named(arguments, settings->name, &target);
    if (error)
        return error;
    if (!target_is_live(target))
        return error_create(0, "%s is a dump already; give a process", arguments->operands[0]);
    if ((error = check_destination(settings)))
        return error;
    return settings->on.count ? watch(settings, target) : take(settings, target);
}

static Error *check_usage(Settings *settings, const Arguments *arguments)
{
    char message[512];
    Writer writer = WRITER_OVER(message);
    if (!triggers_parse(&settings->on, &settings->triggers, &writer))
        return usage_error(&syntax, message);
    if (settings->output && (settings->folder || settings->count > 1))
        return usage_error(&syntax, "-o names one file, so it goes with neither --out nor --count");
    if (settings->count > 1 && !settings->on.count)
        return usage_error(&syntax, "--count needs a trigger, such as --on every=10s");
    return target_check_usage(&syntax, arguments, settings->name);
}

int command_dump(char **words)
{
    Settings settings = {.count = 1, .cool_down = 10UL * NANOSECONDS};
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, &settings, &arguments);
    if (arguments.helped || error || (error = check_usage(&settings, &arguments)))
        return cli_conclude(error, STATUS_BAD_USAGE);
    return cli_conclude(perform(&settings, &arguments), STATUS_FAILED);
}
