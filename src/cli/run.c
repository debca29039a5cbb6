/* inquest run */
#include "cli/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "launch/run.h"
#include "report/json.h"
#include "report/suppressions.h"
#include "target/spawn.h"

typedef struct {
    FILE *log; /* these are NULL unless asked for */
    FILE *json;
    FILE *suppressions;
    bool text_wanted;
    bool log_failed;
} Outputs;

static void print_help(void)
{
    puts("usage: inquest run [OPTION]... [--] PROGRAM [ARGUMENT]...\n\n"
         "Runs a program and its children on a guarded heap, and reports their heap errors and leaks.\n");
    for (const Option *option = option_table; option->name; option++) {
        AUTO_FREE char *usage = format_text("--%s %s", option->name, option->value ? option->value : "");
        printf("  %-29s %s\n", usage, option->help);
    }
    puts(
        "\nExit status: 99 after a heap error, or a leak with --leaks=fail; otherwise the program's own, or 128+N "
        "after signal N;\n"
        "125 if inquest failed or could check nothing, 126 if the program cannot be executed, 127 if it is not found.");
}

/* Leaves `*words` at the program. */
static Error *parse_options(char ***words, Options *options, bool *wants_help)
{
    char **at = *words, reason[512];
    while (*at && (*at)[0] == '-' && !text_equal(*at, "--")) {
        if ((*wants_help = text_equal(*at, "--help") || text_equal(*at, "-h")))
            return NULL;
        Writer writer = WRITER_OVER(reason);
        size_t taken = options_parse_one(options, at, true, &writer);
        if (taken == 0)
            return error_create(0, "%s; see 'inquest run --help'", reason);
        at += taken;
    }
    *words = at + (*at && text_equal(*at, "--"));
    return **words ? NULL
                   : error_create(0, "no program to run; use 'inquest run [OPTION]... -- PROGRAM [ARGUMENT]...'");
}

/* Appending lets processes that outlive us add to the log. */
static Error *open_output(const char *path, FILE **stream)
{
    int fd =
        text_equal(path, "-")
            ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
            : open(path,
                   O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | (text_after(path, "/dev/") ? 0 : O_TRUNC),
                   0666);
    *stream = fd < 0 ? NULL : fdopen(fd, "w");
    return *stream ? NULL : error_create(errno, "cannot write to %s", path);
}

static Error *check_folder(const char *option, const char *path, int permission)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        return error_create(ENOTDIR, "cannot use %s for --%s", path, option);
    return access(path, permission | X_OK) == 0 ? NULL : error_create(errno, "cannot use %s for --%s", path, option);
}

static Error *make_folder(const char *path)
{
    AUTO_FREE char *partial = copy_text(path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(partial, 0777);
    }
    return mkdir(path, 0777) == 0 || errno == EEXIST ? check_folder("out", path, W_OK)
                                                     : error_create(errno, "cannot create %s", path);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Whatever can fail is tried before the program starts, as its run may be hard to repeat. */
static Error *open_outputs(const Options *options, Outputs *outputs)
{
    Error *error = options->out ? make_folder(options->out) : NULL;
    for (size_t i = 0; !error && options->gen_suppressions && i < options->suppressions.count; i++)
        if (is_same_file(options->gen_suppressions, options->suppressions.items[i]))
            error = error_create(0, "--gen-suppressions would overwrite %s; give it another file",
                                 options->suppressions.items[i]);
    for (size_t i = 0; !error && i < options->symbols.count; i++)
        error = check_folder("symbols", options->symbols.items[i], R_OK);
    if (!error && options->log)
        error = open_output(options->log, &outputs->log);
    if (!error && options->json)
        error = open_output(options->json, &outputs->json);
    if (!error && options->gen_suppressions)
        error = open_output(options->gen_suppressions, &outputs->suppressions);
    outputs->text_wanted = options->log || !options->json || !text_equal(options->json, "-");
    return error;
}

typedef void TextWriter(TextOutput out, const void *what);

/* What the log does not take goes to standard error. */
static void print(Outputs *outputs, TextWriter *write_text, const void *what)
{
    if (outputs->log && !outputs->log_failed) {
        write_text(cli_text_output(outputs->log), what);
        if (fflush(outputs->log) == 0 && !ferror(outputs->log))
            return;
        AUTO_FREE char *message = format_text("cannot write to the log: %s", strerror(errno));
        cli_complain(message);
        outputs->log_failed = true;
    }
    write_text(cli_text_output(stderr), what);
    fflush(stderr);
}

static void write_finding(TextOutput out, const void *finding)
{
    text_write_finding(out, finding);
}

static void write_message(TextOutput out, const void *text)
{
    text_write_message(out, text);
}

typedef struct {
    const RunResult *result;
    size_t leak_limit;
} Summary;

static void write_summary(TextOutput out, const void *summary)
{
    text_write_summary(out, ((const Summary *)summary)->result, ((const Summary *)summary)->leak_limit);
}

static void on_finding(const Finding *finding, void *outputs)
{
    if (((Outputs *)outputs)->text_wanted)
        print(outputs, write_finding, finding);
}

static void on_message(const char *text, void *outputs)
{
    print(outputs, write_message, text);
}

static Error *run(const Options *options, char **arguments, Outputs *outputs, int *status, bool *interrupted)
{
    CLEANUP(run_result_deinit) RunResult result;
    Error *error = launch_run(options, arguments, &(RunObserver){on_finding, on_message, outputs}, &result);
    *status = result.status;
    *interrupted = result.interrupted && result.status == result.program_status;
    if (error)
        return error;
    bool uneventful = result.findings.count == 0 && result.unchecked.count == 0 && !result.focus_missed &&
                      result.guards_refused == 0 && !result.left_running && !result.misaligned &&
                      result.failed_leak_checks == 0;
    if (outputs->text_wanted && !(options->quiet && uneventful))
        print(outputs, write_summary, &(Summary){&result, options->leak_limit});
    const char *unwritten = outputs->json && !json_write_run(outputs->json, &result) ? options->json
                            : outputs->suppressions && !suppressions_write(outputs->suppressions, &result)
                                ? options->gen_suppressions
                                : NULL;
    if (!unwritten)
        return NULL;
    *status = *status == 0 ? STATUS_OWN_FAILURE : *status;
    return error_create(errno, "cannot write to %s", unwritten);
}

int command_run(char **words)
{
    Options options = options_default();
    Outputs outputs = {0};
    bool wants_help = false, interrupted = false;
    int status = STATUS_OWN_FAILURE;
    Error *error = parse_options(&words, &options, &wants_help);
    if (wants_help) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (!error)
        error = open_outputs(&options, &outputs);
    if (!error)
        error = run(&options, words, &outputs, &status, &interrupted);
    if (error)
        cli_complain(error->message);
    error_destroy(error);
    if (outputs.log)
        fclose(outputs.log);
    if (outputs.json)
        fclose(outputs.json);
    if (outputs.suppressions)
        fclose(outputs.suppressions);
    if (interrupted && getsid(0) != getpid())
        obey_signal(SIGINT);
    return status;
}
