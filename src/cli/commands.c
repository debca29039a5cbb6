#include "cli/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "dotnet/dac/helper.h"
#include "dotnet/dac/protocol.h"
#include "symbols/symbolizer.h"

static const struct {
    const char *name;
    const char *summary;
    int (*run)(char **words);
} commands[] = {
    {"run", "run a program and its children, and report their heap errors and leaks", command_run},
    {"catch", "run a program and its children, and report their crashes", command_catch},
    {"leaks", "list the blocks in use, lost or growing, of a process, a core or snapshots", command_leaks},
    {"memory", "show where the memory of a process or core is, and what has grown", command_memory},
    {"symbolize", "give the frames in a crash log or record their functions and lines", command_symbolize},
    {"stacks", "show what every thread of a process or core is doing", command_stacks},
    {"profile", "show where threads spend their time, and on which locks", command_profile},
    {"dump", "write a core of a process, which carries on", command_dump},
    {"analyze", "say what is wrong with a process or core, with the evidence", command_analyze},
    {"inspect", "a shell for the threads, variables, heap and locks of a process or core", command_inspect},
    {"ps", "list the processes that can be looked at", command_ps},
    {"gdb-script", "print the path of the file with inquest's commands for gdb", command_gdb_script},
};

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

static void print_usage(FILE *stream)
{
    fputs("usage: inquest COMMAND [OPTION]...\n\nFinds out why a program corrupted memory, leaked, crashed, hung or "
          "stalled, without "
          "rebuilding it.\n\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-10s %s\n", commands[i].name, commands[i].summary);
    fputs("\n'inquest COMMAND --help' lists a command's options; 'inquest --version' prints the version.\n", stream);
}

/* If one is closed, a file of ours would take its number and get what is printed. The program still finds it closed. */
static void occupy_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && errno == EBADF)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

int cli_main(int argc, char **argv)
{
    mallopt(M_TOP_PAD, MIB); /* or else a thread's arena grows by a system call for each page */
    if (argc > 1 && text_equal(argv[1], DAC_HELPER_WORD))
        dac_helper_main(argv + 2);
    occupy_standard_descriptors();
    setvbuf(stderr, NULL, _IOFBF, 64UL * KIB); /* a report goes out in one piece, between the program's lines */
    symbols_set_progress(cli_complain);
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_BAD_USAGE;
    }
    bool wants_help = text_equal(argv[1], "--help") || text_equal(argv[1], "-h") || text_equal(argv[1], "help");
    const char *name = wants_help && argc > 2 ? argv[2] : argv[1];
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (text_equal(name, commands[i].name))
            return commands[i].run(wants_help ? (char *[]){"--help", NULL} : argv + 2);
    if (wants_help && argc == 2) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (text_equal(name, "--version")) {
        puts("inquest " INQUEST_VERSION);
        return EXIT_SUCCESS;
    }
    AUTO_FREE char *message =
        format_text("unknown command '%s'; to check a program, use 'inquest run -- PROGRAM'", name);
    cli_complain(message);
    return STATUS_BAD_USAGE;
}
