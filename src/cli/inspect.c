/* inquest inspect */
#include "cli/commands.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/clashes.h"
#include "cli/files.h"
#include "cli/meter.h"
#include "cli/shell/input.h"
#include "cli/shell/loop.h"
#include "cli/shell/steer/run.h"
#include "cli/shell/values.h"
#include "cli/targets.h"
#include "symbols/ecma/assembly.h"
#include "symbols/ecma/catalog.h"
#include "target/core.h"

typedef struct {
    const char *name;
    OptionList commands;
    const char *json;
    OptionList symbols;
    char **program; /* what follows "--", or NULL */
} Settings;

#define FIELD(field) .offset = offsetof(Settings, field)

static const Option options[] = {
    {"name", "NAME", "the process of this name", OPTION_TEXT, FIELD(name)},
    {"command", "COMMAND", "run this, and do not read standard input; repeatable", OPTION_LIST, 'c', FIELD(commands)},
    {"json", "FILE", "also write the answers as JSON; - prints them in place of the text", OPTION_TEXT, FIELD(json)},
    {"symbols", "DIR", "also look for programs, libraries and debug files under DIR; repeatable", OPTION_LIST,
     FIELD(symbols)},
    {0},
};

static const Syntax syntax = {
    .name = "inspect",
    .usage = "[OPTION]... PID | CORE | FILE | --name NAME | -- PROGRAM [ARGUMENT]...\n\n"
             "A shell for threads, variables, the heap and locks; its command \"help\" lists the others.\n"
             "A process is stopped only while a command needs that.",
    .epilogue = "Exit status: 0 done, 1 failed, or a command of a script did, 2 bad usage.",
    .options = options,
    .reads_dotnet = true};

static void greet(Shell *shell, FILE *json)
{
    const Target *target = shell->subject.target;
    const char *program = target ? scene_program(&shell->subject.scene) : shell->assembly->name;
    AUTO_FREE char *text =
        !target ? copy_text("the file of a .NET assembly; try 'manifest'")
        : target_is_file(target)
            ? copy_text("the file of a program or library; try 'u FUNCTION', or 'help'")
            : format_text("%s %d (%s)%s, or 'help'", target_is_live(target) ? "process" : "a core of process",
                          target_pid(target), program ? path_basename(program) : "unknown",
                          shell->helm ? " is stopped before its constructors; try 'break main' and 'continue'"
                                      : "; try 'analyze'");
    if (input_is_terminal(shell->input))
        cli_complain(text);
    if (json)
        json_begin_session(json, target ? target_pid(target) : 0, program);
    shell->has_begun = true;
}

static Error *converse(Shell *shell, const Settings *settings, FILE *json, bool *has_failed)
{
    const Target *target = shell->subject.target;
    const Core *core = target ? target_core(target) : NULL;
    shell->tid = core && core->threads.count ? core->threads.items[0].tid : 0;
    shell->input = input_open(&settings->commands);
    meter_install();
    signal(SIGPIPE, SIG_IGN); /* a pager that is left ends one command only */
    shell_run(shell, is_standard_output(settings->json) ? NULL : stdout, json, greet);
    if (json && shell->has_begun)
        json_end_session(json);
    *has_failed = !shell->has_begun || (input_has_failed(shell->input) && !input_is_terminal(shell->input));
    AUTO_FREE char *farewell =
        settings->program && shell->has_begun && input_is_terminal(shell->input) && !target_has_ended(target)
            ? format_text("process %d runs on", target_pid(target))
            : NULL;
    if (farewell)
        cli_complain(farewell);
    return input_close(shell->input);
}

static void shell_destroy(Shell **shell)
{
    shell_drop_helm(*shell);
    free(*shell);
}

static Error *inspect_assembly(const Settings *settings, const char *path, Cursor file, bool *has_failed)
{
    CLEANUP(result_close) Result json = {0};
    Assembly assembly;
    Error *reason = assembly_read(file, &assembly);
    Error *error = reason ? error_create(0, "cannot read %s as a .NET assembly: %s", path, reason->message)
                          : result_open(&json, settings->json, false);
    error_destroy(reason);
    CLEANUP(shell_destroy) Shell *shell = NEW(Shell);
    shell->assembly = &assembly;
    if (!error)
        error = converse(shell, settings, json.stream, has_failed);
    return error ? error : result_commit(&json);
}

static Error *perform(const Settings *settings, const Arguments *arguments, bool *has_failed)
{
    CLEANUP(target_close) Target *target = NULL;
    CLEANUP(result_close) Result json = {0};
    CLEANUP(unmap_file) Cursor file = {0};
    if (!settings->program && target_map_assembly(arguments, settings->name, &file))
        return inspect_assembly(settings, arguments->operands[0], file, has_failed);
    Error *error = check_symbol_paths(&settings->symbols);
    if (error || (!settings->program && (error = target_open_any(arguments, settings->name, &target))) ||
        (error = result_open(&json, settings->json, true)))
        return error;
    CLEANUP(shell_destroy) Shell *shell = NEW(Shell);
    bool has_input = settings->commands.count > 0 || isatty(STDIN_FILENO); /* a script is ours alone */
    if (settings->program && (error = shell_prepare_program(shell, settings->program, has_input, &target)))
        return error;
    Symbolizer *symbolizer = symbolizer_create(&settings->symbols);
    error = subject_init(&shell->subject, target, symbolizer);
    target = NULL;
    if (!error)
        error = converse(shell, settings, json.stream, has_failed);
    shell_forget_heap(shell);
    text_list_deinit(&shell->told);
    shell_forget_values(shell);
    subject_deinit(&shell->subject);
    symbolizer_destroy(symbolizer);
    return error ? error : result_commit(&json);
}

/* "--" may also just end the options, before a process ID or a file that cannot be run. */
static bool ends_in_target(char **words)
{
    while (*words && !text_equal(*words, "--"))
        words++;
    char path[PATH_MAX];
    uint64_t pid;
    const char *word = *words ? words[1] : NULL, *end = word ? text_number(word, 10, &pid) : NULL;
    return word && !words[2] && ((end && !*end) || access(word, F_OK) == 0) &&
           !(program_find(word, getenv("PATH"), path, sizeof path) && access(path, X_OK) == 0);
}

static int command_inspect(char **words)
{
    Settings settings = {.program = ends_in_target(words) ? NULL : arguments_split_program(words)};
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, &settings, &arguments);
    if (arguments.helped || error ||
        (error = target_or_program_check_usage(&syntax, &arguments, settings.name, settings.program)) ||
        (error = check_outputs(PATHS(settings.json), operand_paths(&arguments))))
        return cli_conclude(error, STATUS_BAD_USAGE);
    bool has_failed = false;
    int status = cli_conclude(perform(&settings, &arguments, &has_failed), STATUS_FAILED);
    return has_failed ? STATUS_FAILED : status;
}

const Command inspect_command = {&syntax, "a shell for the threads, variables, heap and locks of a process or core",
                                 command_inspect};
