#include "cli/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/nearest.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/clashes.h"
#include "cli/files.h"
#include "cli/unfinished.h"
#include "dotnet/dac/helper.h"
#include "dotnet/dac/protocol.h"
#include "layout/options.h"
#include "symbols/symbolizer.h"

const Command *const commands[] = {
    &run_command,     &catch_command,  &leaks_command,      &memory_command,     &symbolize_command, &stacks_command,
    &profile_command, &dump_command,   &analyze_command,    &inspect_command,    &triage_command,    &memcheck_command,
    &ps_command,      &doctor_command, &gdb_script_command, &completion_command, &manual_command,    NULL};

TextOutput cli_text_output(FILE *stream)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    bool colour = isatty(fileno(stream)) && !(refusal && *refusal) && !(terminal && text_equal(terminal, "dumb"));
    return (TextOutput){stream, colour};
}

void cli_complain(const char *text)
{
    text_write_message(cli_text_output(stderr), text);
    fflush(stderr);
}

int cli_conclude(Error *error, int failure_status)
{
    if (!error)
        return EXIT_SUCCESS;
    cli_complain(error->message);
    error_destroy(error);
    return failure_status;
}

int cli_list(const Syntax *syntax, char **words, void (*list)(FILE *text, FILE *json))
{
    const char *json_path = NULL;
    Arguments arguments;
    Error *error = arguments_parse(syntax, words, (void *)&json_path, &arguments);
    if (arguments.helped || error || (error = check_outputs(PATHS(json_path), (Paths){0})))
        return cli_conclude(error, STATUS_BAD_USAGE);
    CLEANUP(result_close) Result json;
    if (!(error = result_open(&json, json_path, false))) {
        list(is_standard_output(json_path) ? NULL : stdout, json.stream);
        error = result_commit(&json);
    }
    return cli_conclude(error ? error : finish_stream(stdout, "standard output"), STATUS_FAILED);
}

static void print_usage(FILE *stream)
{
    fputs("usage: inquest COMMAND [OPTION]...\n\nFinds out why a program corrupted memory, leaked, crashed, hung or "
          "stalled, without "
          "rebuilding it.\n\n",
          stream);
    for (const Command *const *command = commands; *command; command++)
        fprintf(stream, "  %-10s %s\n", (*command)->syntax->name, (*command)->summary);
    fputs("\n'inquest COMMAND --help' lists a command's options; 'inquest --version' prints the version.\n", stream);
}

/* If one is closed, a file of ours would take its number and get what is printed. The program still finds it closed. */
static void occupy_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && errno == EBADF)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

static int status_without_memory;

static void end_without_memory(void)
{
    static const char message[] = "inquest: out of memory; raise the limit of this process, or use a larger machine\n";
    unfinished_remove();
    system_write_all(STDERR_FILENO, message, sizeof message - 1);
    _exit(status_without_memory);
}

static int run(const Command *command, char **words)
{
    status_without_memory = command->syntax->runs_program ? STATUS_OWN_FAILURE : STATUS_FAILED;
    memory_on_exhaustion(end_without_memory);
    return command->run(words);
}

static int dispatch(char **words)
{
    if (!*words) {
        print_usage(stderr);
        return STATUS_BAD_USAGE;
    }
    bool wants_help = text_equal(*words, "--help") || text_equal(*words, "-h") || text_equal(*words, "help");
    const char *name = wants_help && words[1] ? words[1] : *words;
    Nearest nearest = nearest_to(name, strlen(name));
    for (const Command *const *command = commands; *command; command++) {
        if (text_equal(name, (*command)->syntax->name))
            return run(*command, wants_help ? (char *[]){"--help", NULL} : words + 1);
        nearest_consider(&nearest, (*command)->syntax->name);
    }
    if (wants_help && !words[1]) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (text_equal(name, "--version")) {
        puts("inquest " INQUEST_VERSION);
        return EXIT_SUCCESS;
    }
    nearest_consider(&nearest, "--version");
    nearest_consider(&nearest, "--help");
    return cli_conclude(
        nearest.name ? error_create(0, "unknown command '%s'; did you mean '%s'?", name, nearest.name)
                     : error_create(0, "unknown command '%s'; to check a program, use 'inquest run -- PROGRAM'", name),
        STATUS_BAD_USAGE);
}

int cli_main(int argc, char **argv)
{
    mallopt(M_TOP_PAD, MIB); /* or else a thread's arena grows by a system call for each page */
    if (argc > 1 && text_equal(argv[1], DAC_HELPER_WORD))
        dac_helper_main(argv + 2);
    occupy_standard_descriptors();
    setvbuf(stderr, NULL, _IOFBF, 64UL * KIB); /* a report goes out in one piece, between the program's lines */
    symbols_set_progress(cli_complain);
    int status =
        text_equal(path_basename(argv[0]), "inquest-memcheck") ? run(&memcheck_command, argv + 1) : dispatch(argv + 1);
    /* What is still in the buffer, such as help, must not be lost unnoticed. */
    return status == EXIT_SUCCESS && __fpending(stdout) > 0
               ? cli_conclude(finish_stream(stdout, "standard output"), STATUS_FAILED)
               : status;
}
