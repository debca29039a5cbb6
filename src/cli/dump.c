/* inquest dump */
#include "cli/commands.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "cli/clashes.h"
#include "cli/dump_file.h"
#include "cli/dump_throws.h"
#include "cli/files.h"
#include "cli/subprocess.h"
#include "cli/targets.h"
#include "dump/triggers.h"
#include "report/dumps.h"
#include "target/fork.h"

enum { KERNEL_THREADS_PARENT = 2 };

typedef struct {
    const char *name;
    const char *exec;
    const char *json;
    DumpDestination destination;
    bool mini;
    bool fork;
    bool from_kernel;
    OptionList on;
    Triggers triggers;
    uint64_t count;
    uint64_t cool_down;
    char **program; /* what follows "--", or NULL */
} Settings;

#define FIELD(field) .offset = offsetof(Settings, field)

static const Option options[] = {
    {"name", "NAME", "the process of this name", OPTION_TEXT, FIELD(name)},
    {"output", "FILE", "write it here; - is standard output (default: inquest-HOST-PID-N.core)", OPTION_TEXT, 'o',
     FIELD(destination.output)},
    {"out", "DIR", "put the files into this folder", OPTION_TEXT, FIELD(destination.folder)},
    {"mini", NULL, "keep only registers, stacks and the identity of the modules", OPTION_FLAG, FIELD(mini)},
    {"fork", NULL, "take the memory from a copy-on-write child, so that the pause is short", OPTION_FLAG, FIELD(fork)},
    {"compress", NULL, "compress it with zstd", OPTION_FLAG, FIELD(destination.compress)},
    {"on", "TRIGGER",
     "wait for crash, exit, signal=SIG, exception=TYPE, cpu=PERCENT, rss=SIZE|N%, threads=N, fds=N or every=DURATION; "
     "repeatable",
     OPTION_LIST, FIELD(on)},
    {"count", "N", "with --on, write up to N dumps (default: 1)", OPTION_NUMBER, FIELD(count), .minimum = 1,
     .maximum = 1000000},
    {"cool-down", "DURATION", "after a dump, ignore levels, signals and exceptions for this long (default: 10s)",
     OPTION_DURATION, FIELD(cool_down)},
    {"exec", "COMMAND", "run this in a shell after each dump, whose name is in $INQUEST_DUMP", OPTION_TEXT,
     FIELD(exec)},
    {"from-kernel", NULL, "store the core on standard input, as a pipe handler of core_pattern; the PID names the file",
     OPTION_FLAG, FIELD(from_kernel)},
    {"json", "FILE", "also list the dumps as JSON, at the end; - prints it", OPTION_TEXT, FIELD(json)},
    {0},
};

static const Syntax syntax = {
    .name = "dump",
    .usage = "[OPTION]... PID | --name NAME | -- PROGRAM [ARGUMENT]...\n"
             "       inquest dump --from-kernel --out DIR [--compress] [--exec COMMAND] [PID]\n\n"
             "Writes an ELF core of a process, which stands still meanwhile and then carries on.\n"
             "A PROGRAM is run, and without --on is dumped if it crashes.",
    .epilogue = USUAL_STATUSES "\nWith a PROGRAM: its own, or 128+N after signal N; 125 if inquest failed, 126 if it "
                               "cannot be executed,\n127 if it is not found.",
    .options = options,
    .reads_dotnet = true};

typedef struct {
    const Settings *settings;
    int pid;
    DumpList dumps;
    ThrowWatch *throws;
    Child child; /* these three for a program */
    Error *start_error;
    int failure_status;
} Watch;

/* The name goes by the environment, so that no shell reads it. Standard input and output are a program's alone. */
static void run_after(void *context)
{
    const Watch *watch = context;
    setenv("INQUEST_DUMP", watch->dumps.items[watch->dumps.count - 1].path, true);
    AUTO_FREE char *command =
        format_text("%s%s", watch->settings->program ? "exec </dev/null >&2; " : "", watch->settings->exec);
    int child, status = 0;
    int code = subprocess_start((char *[]){"/bin/sh", "-c", command, NULL}, STDIN_FILENO, STDOUT_FILENO, &child);
    if (code)
        cli_conclude(error_create(code, "cannot start /bin/sh for --exec"), STATUS_FAILED);
    else if (waitpid(child, &status, 0) == child && status != 0)
        cli_complain("the command of --exec failed");
}

static Error *take(Tracer *tracer, Watch *watch, const Event *event, const char *reason)
{
    const Settings *settings = watch->settings;
    DumpRequest request = {.mini = settings->mini,
                           .fork = settings->fork,
                           .first_tid = event->tid,
                           .signal = event->signal,
                           .hide = throw_watch_hide,
                           .hider = watch->throws};
    DumpSummary summary;
    Error *error = dump_file_write(tracer, &request, &settings->destination, &summary);
    if (error)
        return error;
    summary.reason = copy_text(reason);
    *VECTOR_ADD(&watch->dumps) = summary;
    AUTO_FREE char *text = dump_file_describe(&summary);
    cli_complain(text);
    if (settings->fork && !summary.forked)
        cli_complain("it was not forked, as it was suspended, ending, or taking a signal that it does not handle");
    if (settings->exec)
        tracer_meanwhile(tracer, run_after, watch);
    return NULL;
}

static Error *take_now(Tracer *tracer, void *watch)
{
    return take(tracer, watch, &(Event){0}, NULL);
}

static Error *take_on_triggers(Tracer *tracer, Watch *watch)
{
    const Settings *settings = watch->settings;
    Error *error = NULL;
    while (watch->dumps.count < settings->count && !error) {
        Event event;
        AUTO_FREE char *cause = triggers_await(&settings->triggers, tracer, throw_watch_source(watch->throws),
                                               watch->dumps.count ? settings->cool_down : 0, &event);
        if (!cause)
            break;
        const char *type = throw_watch_type(watch->throws);
        AUTO_FREE char *reason = format_text("%s%s%s", cause, type ? " " : "", type ? type : "");
        AUTO_FREE char *news = format_text("dumping process %d, as %s", watch->pid, reason);
        cli_complain(news);
        error = take(tracer, watch, &event, reason);
    }
    return error;
}

static Error *watch_process(Tracer *tracer, void *context)
{
    Watch *watch = context;
    AUTO_FREE char *waiting = format_text("watching process %d", watch->pid),
                   *ended = format_text("process %d has ended%s", watch->pid,
                                        tracer_follows(tracer) ? "" : " or replaced its program");
    Error *error = throw_watch_begin(tracer, &watch->settings->triggers.exceptions, &watch->throws);
    if (!error) {
        cli_complain(waiting);
        error = take_on_triggers(tracer, watch);
    }
    throw_watch_end(watch->throws, tracer);
    if (!error && watch->dumps.count == 0)
        return error_create(0, "%s before any trigger, so there is no dump", ended);
    if (!error && watch->dumps.count < watch->settings->count)
        cli_complain(ended);
    return error;
}

static Error *dump_process(Watch *watch, const Arguments *arguments)
{
    const Settings *settings = watch->settings;
    CLEANUP(target_close) Target *target = NULL;
    Error *error = target_open_named(arguments, settings->name, &target);
    if (error)
        return error;
    if (!target_is_live(target))
        return error_create(0, "%s is a dump already; give a process", arguments->operands[0]);
    watch->pid = target_pid(target);
    if ((error = dump_file_check(&settings->destination)) || (settings->fork && (error = fork_check(watch->pid, 0))))
        return error;
    signal(SIGCHLD, SIG_DFL); /* for the status of --exec */
    return tracer_run(target, triggers_interests(&settings->triggers), settings->on.count ? watch_process : take_now,
                      watch);
}

static void start_program(void *context)
{
    Watch *watch = context;
    watch->start_error = child_start(&watch->child, &watch->failure_status);
}

static Error *watch_program(Tracer *tracer, void *context)
{
    Watch *watch = context;
    Error *error = throw_watch_begin(tracer, &watch->settings->triggers.exceptions, &watch->throws);
    if (!error) {
        tracer_meanwhile(tracer, start_program, watch);
        error = watch->start_error ? watch->start_error : take_on_triggers(tracer, watch);
    }
    throw_watch_end(watch->throws, tracer);
    return error;
}

/* A failure is told at once, and the program runs on to its end. */
static int dump_program(Watch *watch)
{
    const Settings *settings = watch->settings;
    Error *error = dump_file_check(&settings->destination);
    if (error || (error = child_prepare(&watch->child, settings->program, environ)))
        return cli_conclude(error, STATUS_OWN_FAILURE);
    Interests interests = triggers_interests(&settings->triggers);
    interests.child = &watch->child;
    CLEANUP(target_close) Target *target = NULL;
    if (!(error = target_open_process(watch->pid = watch->child.pid, &target)) &&
        !(settings->fork && (error = fork_check(watch->pid, 0))))
        error = tracer_run(target, interests, watch_program, watch);
    bool started = watch->child.gate < 0 && !watch->start_error;
    int own_status = cli_conclude(error, watch->failure_status);
    child_cancel(&watch->child);
    int status = child_wait(&watch->child);
    watch->child.interrupted &= WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
    return !started || status == 0 ? own_status : WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* The kernel gives its handler no standard error. */
static Error *store_from_kernel(Watch *watch, const Arguments *arguments)
{
    if (arguments->operand_count > 0)
        parse_pid(arguments->operands[0], &watch->pid);
    DumpSummary summary;
    Error *error = dump_file_relay(&watch->pid, &watch->settings->destination, &summary);
    AUTO_FREE char *news = error ? copy_text(error->message) : format_text("wrote %s", summary.path);
    AUTO_FREE char *who = watch->pid ? format_text("process %d", watch->pid) : copy_text("a process");
    if (getppid() == KERNEL_THREADS_PARENT && !getenv("PATH"))
        syslog(LOG_DAEMON | (error ? LOG_ERR : LOG_NOTICE), "%s crashed: %s", who, news);
    if (!error)
        cli_complain(news);
    if (summary.path)
        *VECTOR_ADD(&watch->dumps) = summary;
    close(STDIN_FILENO); /* the kernel may keep the crashed process until then */
    if (summary.path && watch->settings->exec)
        run_after(watch);
    return error;
}

static int perform(const Settings *settings, const Arguments *arguments)
{
    Watch watch = {.settings = settings, .failure_status = settings->program ? STATUS_OWN_FAILURE : STATUS_FAILED};
    CLEANUP(result_close) Result json = {0};
    Error *error = result_open(&json, settings->json, false);
    if (error)
        return cli_conclude(error, watch.failure_status);
    int status = settings->program
                     ? dump_program(&watch)
                     : cli_conclude((settings->from_kernel ? store_from_kernel : dump_process)(&watch, arguments),
                                    STATUS_FAILED);
    if (json.stream && watch.pid) {
        json_write_dumps(json.stream, watch.pid, &watch.dumps);
        int written = cli_conclude(result_commit(&json), watch.failure_status);
        status = status ? status : written;
    }
    dumps_deinit(&watch.dumps);
    if (watch.child.interrupted && getsid(0) != getpid())
        obey_signal(SIGINT);
    return status;
}

static Error *check_kernel_usage(const Settings *settings, const Arguments *arguments)
{
    if (settings->program || settings->name || settings->mini || settings->fork || settings->on.count || settings->json)
        return usage_error(&syntax, "--from-kernel goes only with -o, --out, --compress and --exec");
    if (!settings->destination.output && !settings->destination.folder)
        return usage_error(&syntax, "--from-kernel needs --out DIR, as the kernel starts it in /");
    if (arguments->operand_count > 1 ||
        (arguments->operand_count == 1 && !parse_pid(arguments->operands[0], &(int){0})))
        return usage_error(&syntax, "--from-kernel takes one operand, the %P of core_pattern");
    return isatty(STDIN_FILENO) ? usage_error(&syntax, "--from-kernel reads a core from standard input") : NULL;
}

static Error *check_usage(Settings *settings, const Arguments *arguments)
{
    char message[512];
    Writer writer = WRITER_OVER(message);
    const char *output = settings->destination.output;
    if (!triggers_parse(&settings->on, &settings->triggers, &writer))
        return usage_error(&syntax, message);
    if (output && (settings->destination.folder || settings->count > 1))
        return usage_error(&syntax, "-o names one file, so it goes with neither --out nor --count");
    Error *error = check_apart(PATHS(output, settings->json));
    if (error || (error = check_outputs(PATHS(settings->json), (Paths){0})))
        return error;
    if (settings->count > 1 && !settings->on.count)
        return usage_error(&syntax, "--count needs a trigger, such as --on every=10s");
    if (settings->mini && settings->fork)
        return usage_error(&syntax, "--fork is for full dumps; the pause of --mini is short already");
    if (settings->from_kernel)
        return check_kernel_usage(settings, arguments);
    if (!settings->program)
        return target_check_usage(&syntax, arguments, settings->name);
    settings->triggers.crash |= settings->on.count == 0;
    if (is_standard_output(output))
        return usage_error(&syntax, "standard output is the program's, so give -o a file");
    return target_or_program_check_usage(&syntax, arguments, settings->name, settings->program);
}

static int command_dump(char **words)
{
    Settings settings = {.count = 1, .cool_down = 10UL * NANOSECONDS, .program = arguments_split_program(words)};
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, &settings, &arguments);
    if (arguments.helped || error || (error = check_usage(&settings, &arguments)))
        return cli_conclude(error, STATUS_BAD_USAGE);
    return perform(&settings, &arguments);
}

const Command dump_command = {&syntax, "write a core of a process, which carries on", command_dump};
