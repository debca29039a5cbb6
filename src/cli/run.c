/* inquest run, and inquest catch */
#include "cli/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/clashes.h"
#include "cli/debugger.h"
#include "cli/dump_file.h"
#include "cli/files.h"
#include "launch/run.h"
#include "layout/config.h"
#include "layout/guardrails.h"
#include "report/json.h"
#include "report/sarif.h"
#include "report/suppressions.h"
#include "target/spawn.h"

typedef struct {
    FILE *log; /* these are NULL unless asked for */
    FILE *json;
    FILE *sarif;
    FILE *suppressions;
    DumpDestination dumps;
    Debugger debugger;
    bool dump_wanted;
    bool text_wanted;
    bool log_failed;
} Outputs;

static const Syntax run_syntax = {
    .name = "run",
    .usage = "[OPTION]... [--] PROGRAM [ARGUMENT]...\n\n"
             "Runs a program and its children on a guarded heap, and reports their heap errors and leaks.",
    .epilogue =
        "Exit status: 99 after a heap error or a failed check, or a leak with --leaks=fail;\n"
        "otherwise the program's own, or 128+N after signal N; "
        "125 if inquest failed or could check nothing,\n126 if the program cannot be executed, 127 if it is not found.",
    .options = option_table,
    .runs_program = true,
    .reads_dotnet = true};

static const Syntax catch_syntax = {
    .name = "catch",
    .usage = "[OPTION]... [--] PROGRAM [ARGUMENT]...\n\n"
             "Runs a program and its children as they are, and reports their crashes.",
    .epilogue = "Exit status: the program's own, or 128+N after signal N; 125 if inquest failed or "
                "could watch nothing, 126 if the\n"
                "program cannot be executed, 127 if it is not found.",
    .options = option_table,
    .runs_program = true,
    .only_common = true,
    .reads_dotnet = true};

static Error *complete_options(Options *options)
{
    static char letters[MAX_GUARDRAILS_BYTES], common[MAX_CONFIG_BYTES];
    char text[4 * MAX_GUARDRAILS_BYTES + 64];
    Writer writer = WRITER_OVER(text);
    if (!config_load(options, true, &writer))
        return error_create(0, "%s", text);
    config_apply(options, NULL, NULL, common);
    if (!(options->production ? options_apply_production(options, false, &writer)
                              : guardrails_apply(options, letters, &writer)))
        return error_create(0, "%s", text);
    if (options->letters.active) {
        writer = WRITER_OVER(text);
        guardrails_echo(&writer, options);
        cli_complain(text);
    }
    return NULL;
}

/* The log may share standard output with any other. */
static Error *check_files(const Options *options)
{
    const char *log = is_standard_output(options->log) ? NULL : options->log;
    Paths outputs = PATHS(log, options->json, options->sarif, options->gen_suppressions);
    Error *error = check_outputs(outputs, (Paths){options->suppressions.items, options->suppressions.count});
    return error ? error : check_outputs(outputs, PATHS(options->config));
}

/* Whatever can fail is tried before the program starts, as its run may be hard to repeat. */
static Error *open_outputs(const Options *options, Outputs *outputs)
{
    Error *error = options->out ? make_folder(options->out) : NULL;
    if (!error)
        error = check_files(options);
    if (!error)
        error = check_symbol_paths(&options->symbols);
    outputs->dumps.folder = options->out;
    if (!error && options->dump)
        error = dump_file_check(&outputs->dumps);
    outputs->dump_wanted = options->dump;
    if (!error && options->gdb)
        error = debugger_prepare(&outputs->debugger);
    if (!error && options->log)
        error = open_stream(options->log, &outputs->log);
    if (!error && options->json)
        error = open_stream(options->json, &outputs->json);
    if (!error && options->sarif)
        error = open_stream(options->sarif, &outputs->sarif);
    if (!error && options->gen_suppressions)
        error = open_stream(options->gen_suppressions, &outputs->suppressions);
    outputs->text_wanted = options->log || !is_standard_output(options->json);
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
    const char *path = finding->log;
    Outputs own = {0};
    cli_conclude(path ? open_in_place(path, O_APPEND, 0666, &own.log) : NULL, STATUS_OWN_FAILURE);
    if (own.log || ((Outputs *)outputs)->text_wanted)
        print(own.log ? &own : outputs, write_finding, finding);
    if (own.log)
        fclose(own.log);
}

static void on_message(const char *text, void *outputs)
{
    print(outputs, write_message, text);
}

static void dump(int pid, const Finding *finding, Outputs *outputs)
{
    CLEANUP(dump_summary_deinit) DumpSummary summary;
    Error *error = dump_file_write_finding(pid, finding, &outputs->dumps, &summary);
    AUTO_FREE char *text = error ? copy_text(error->message) : dump_file_describe(&summary);
    on_message(text, outputs);
    error_destroy(error);
}

static void on_parked(int pid, const Finding *finding, void *context)
{
    Outputs *outputs = context;
    if (outputs->dump_wanted)
        dump(pid, finding, outputs);
    Error *error = outputs->debugger.program ? debugger_run(&outputs->debugger, pid, finding) : NULL;
    if (error)
        on_message(error->message, outputs);
    error_destroy(error);
}

static Error *run(const Options *options, char **arguments, Outputs *outputs, int *status, bool *interrupted)
{
    CLEANUP(run_result_deinit) RunResult result;
    Error *error = launch_run(options, arguments, &(RunObserver){on_finding, on_message, on_parked, outputs}, &result);
    *status = result.status;
    *interrupted = result.interrupted && result.status == result.program_status;
    if (outputs->sarif)
        sarif_write_run(outputs->sarif, &result);
    if (error)
        return error;
    bool uneventful = result.findings.count == 0 && result.unchecked.count == 0 && !result.focus_missed &&
                      result.guards_refused == 0 && !result.left_running && !result.misaligned &&
                      result.failed_leak_checks == 0 && result.statistics.count == 0;
    if (outputs->text_wanted && !(options->quiet && uneventful))
        print(outputs, write_summary, &(Summary){&result, options->leak_limit});
    if (outputs->json)
        json_write_run(outputs->json, &result);
    error = finish_stream(outputs->json, options->json);
    error = error ? error : finish_stream(outputs->sarif, options->sarif);
    if (outputs->suppressions)
        suppressions_write(outputs->suppressions, &result);
    if (error || (error = finish_stream(outputs->suppressions, options->gen_suppressions)))
        *status = *status == 0 ? STATUS_OWN_FAILURE : *status;
    return error;
}

static int launch(const Syntax *syntax, char **words)
{
    Options options = options_default();
    options.crash_only = syntax->only_common;
    Outputs outputs = {0};
    bool interrupted = false;
    int status = STATUS_OWN_FAILURE;
    Arguments arguments;
    Error *error = arguments_parse(syntax, words, &options, &arguments);
    if (arguments.helped)
        return cli_conclude(NULL, status);
    options.given = arguments.given;
    if (!error && arguments.operand_count == 0)
        error =
            error_create(0, "no program to run; use 'inquest %s [OPTION]... -- PROGRAM [ARGUMENT]...'", syntax->name);
    if (!error && !options.crash_only)
        error = complete_options(&options);
    if (!error)
        error = open_outputs(&options, &outputs);
    if (!error)
        error = run(&options, arguments.operands, &outputs, &status, &interrupted);
    cli_conclude(error, status);
    debugger_deinit(&outputs.debugger);
    FILE *streams[] = {outputs.log, outputs.json, outputs.sarif, outputs.suppressions};
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        if (streams[i])
            fclose(streams[i]);
    if (interrupted && getsid(0) != getpid())
        obey_signal(SIGINT);
    return status;
}

static int command_run(char **words)
{
    return launch(&run_syntax, words);
}

static int command_catch(char **words)
{
    return launch(&catch_syntax, words);
}

const Command run_command = {&run_syntax, "run a program and its children, and report their heap errors and leaks",
                             command_run};

const Command catch_command = {&catch_syntax, "run a program and its children, and report their crashes",
                               command_catch};
