/* inquest dump */
#include "cli/commands.h"

#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/files.h"
#include "cli/targets.h"
#include "dump/dump.h"

typedef struct {
    const char *name;
    const char *output;
    bool mini;
    bool compress;
} Settings;

#define FIELD(field) .offset = offsetof(Settings, field)

static const Option options[] = {
    {"name", "NAME", "the process of this name", OPTION_TEXT, FIELD(name)},
    {"output", "FILE", "write it here; - is standard output (default: inquest-HOST-PID-N.core)", OPTION_TEXT, 'o',
     FIELD(output)},
    {"mini", NULL, "keep only registers, stacks and the identity of the modules", OPTION_FLAG, FIELD(mini)},
    {"compress", NULL, "compress it with zstd", OPTION_FLAG, FIELD(compress)},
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

static Error *perform(const Settings *settings, const Arguments *arguments)
{
    CLEANUP(target_close) Target *target = NULL;
    CLEANUP(result_close) Result result = {0};
    Error *error = target_open_named(arguments, settings->name, &target);
    if (error)
        return error;
    if (!target_is_live(target))
        return error_create(0, "%s is a dump already; give a process", arguments->operands[0]);
    error = settings->output
                ? result_open(&result, settings->output, true)
                : result_open_numbered(&result, target_pid(target), settings->compress ? ".core.zst" : ".core");
    if (error)
        return error;
    DumpOutput output = {.fd = fileno(result.stream),
                         .form = settings->compress ? DUMP_COMPRESSED
                                 : result.file      ? DUMP_SPARSE
                                                    : DUMP_PLAIN};
    if (isatty(output.fd))
        return error_create(0, "a dump is not written to a terminal; redirect it, or give a file");
    AUTO_FREE char *path = copy_text(result.path);
    signal(SIGXFSZ, SIG_IGN);
    DumpSummary summary;
    error = dump_write(target, settings->mini, &output, &summary);
    if (!error)
        error = output.code ? error_create(output.code, "cannot write to %s", path) : result_commit(&result);
    if (!error)
        tell(path, &summary);
    return error;
}

int command_dump(char **words)
{
    Settings settings = {0};
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, &settings, &arguments);
    if (arguments.helped || error || (error = target_check_usage(&syntax, &arguments, settings.name)))
        return cli_conclude(error, STATUS_BAD_USAGE);
    return cli_conclude(perform(&settings, &arguments), STATUS_FAILED);
}
