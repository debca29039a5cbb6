/* inquest symbolize */
#include "cli/commands.h"

#include <stdlib.h>
#include <string.h>

#include "base/lines.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/clashes.h"
#include "cli/files.h"
#include "logs/addresses.h"
#include "logs/rewriter.h"

typedef struct {
    const char *binary;
    const char *base;
    const char *json;
    OptionList symbols;
} Settings;

#define FIELD(name) .offset = offsetof(Settings, name)

static const Option options[] = {
    {"symbols", "DIR", "also look for programs, debug files, assemblies and PDBs under DIR; repeatable", OPTION_LIST,
     FIELD(symbols)},
    {"json", "FILE", "also write the result as JSON; - prints it in place of the text", OPTION_TEXT, FIELD(json)},
    {"exe", "BINARY", "name hex addresses in BINARY, from the command line or else standard input", OPTION_TEXT, 'e',
     FIELD(binary)},
    {"base", "ADDRESS", "with -e: where the start of BINARY was mapped, in hex", OPTION_TEXT, FIELD(base)},
    {0},
};

static const Syntax syntax = {
    .name = "symbolize",
    .usage = "[OPTION]... [FILE]...\n"
             "       inquest symbolize [OPTION]... -e BINARY [ADDRESS]...\n\n"
             "Gives the frames in crash logs and records their functions and lines, for native code "
             "and .NET, and passes all\n"
             "other lines through. It reads standard input by default; a folder stands for the "
             "records in it.",
    .epilogue = USUAL_STATUSES,
    .options = options,
    .reads_dotnet = true};

typedef struct {
    Settings settings;
    Arguments arguments;
    Address base;
    bool prints; /* the text */
    Result json;
    bool has_complained;
} Job;

static Error *plan(Job *job)
{
    const Settings *settings = &job->settings;
    job->prints = !is_standard_output(settings->json);
    if (settings->base && !settings->binary)
        return usage_error(&syntax, "--base goes with -e");
    if (settings->base && !address_parse(settings->base, &job->base))
        return usage_error(&syntax, "--base takes an address in hex");
    Address address;
    for (char **operand = job->arguments.operands; *operand; operand++) {
        if (settings->binary && !address_parse(*operand, &address)) {
            AUTO_FREE char *reason = format_text("'%s' is not an address in hex", *operand);
            return usage_error(&syntax, reason);
        }
    }
    return check_outputs(PATHS(settings->json), operand_paths(&job->arguments));
}

typedef struct {
    Job *job;
    TextOutput out;
    AddressNamer namer;
    NamedAddressList kept; /* for JSON */
} Naming;

static void naming_deinit(Naming *naming)
{
    VECTOR_EACH (named, &naming->kept)
        frames_deinit(&named->frames);
    free(naming->kept.items);
    address_namer_deinit(&naming->namer);
}

static bool name_word(Naming *naming, const char *word)
{
    Address address;
    if (!address_parse(word, &address))
        return false;
    NamedAddress named = address_namer_name(&naming->namer, address);
    if (naming->job->prints)
        text_write_address(naming->out, &named);
    if (naming->job->json.stream)
        *VECTOR_ADD(&naming->kept) = named;
    else
        frames_deinit(&named.frames);
    return true;
}

static Error *name_standard_input(Naming *naming)
{
    CLEANUP(line_reader_close) LineReader *lines;
    Error *error = line_reader_open("-", &lines);
    for (Line line; !error && !ferror(stdout) && line_reader_next(lines, &line);) {
        for (char *rest, *word = strtok_r(line.text, " \t,", &rest); word; word = strtok_r(NULL, " \t,", &rest))
            if (!name_word(naming, word))
                return error_create(0, "standard input, line %zu: '%.40s' is not an address in hex", line.number, word);
        if (line_reader_is_drained(lines))
            fflush(stdout);
    }
    return error ? error : line_reader_error(lines);
}

static Error *name_addresses(Job *job)
{
    CLEANUP(naming_deinit) Naming naming = {.job = job, .out = cli_text_output(stdout)};
    Error *error = address_namer_init(&naming.namer, job->settings.binary, job->base, &job->settings.symbols);
    if (error || (job->arguments.operand_count == 0 && (error = name_standard_input(&naming))))
        return error;
    for (char **operand = job->arguments.operands; *operand; operand++)
        name_word(&naming, *operand);
    if (job->json.stream)
        json_write_addresses(job->json.stream, &naming.kept, &naming.namer.notes);
    fflush(stdout);
    for (size_t i = 0; job->prints && i < naming.namer.notes.count; i++)
        cli_complain(naming.namer.notes.items[i]);
    return result_commit(&job->json);
}

static Error *rewrite_logs(Job *job)
{
    Rewriter *rewriter = rewriter_create((RewriterSettings){&job->settings.symbols,
                                                            job->prints ? cli_text_output(stdout) : (TextOutput){0},
                                                            job->json.stream, cli_complain});
    if (job->arguments.operand_count == 0)
        rewriter_read_path(rewriter, "-");
    for (char **operand = job->arguments.operands; *operand; operand++)
        rewriter_read_path(rewriter, *operand);
    if (job->json.stream)
        json_write_log(job->json.stream, rewriter_summary(rewriter));
    job->has_complained = rewriter_has_complained(rewriter);
    rewriter_destroy(rewriter);
    return result_commit(&job->json);
}

static Error *perform(Job *job)
{
    Error *error = check_symbol_paths(&job->settings.symbols);
    if (error || (error = result_open(&job->json, job->settings.json, false)))
        return error;
    error = job->settings.binary ? name_addresses(job) : rewrite_logs(job);
    result_close(&job->json);
    return error ? error : finish_stream(stdout, "standard output");
}

static int command_symbolize(char **words)
{
    Job job = {0};
    Error *error = arguments_parse(&syntax, words, &job.settings, &job.arguments);
    if (job.arguments.helped || error || (error = plan(&job)))
        return cli_conclude(error, STATUS_BAD_USAGE);
    int status = cli_conclude(perform(&job), STATUS_FAILED);
    return job.has_complained ? STATUS_FAILED : status;
}

const Command symbolize_command = {&syntax, "give the frames in a crash log or record their functions and lines",
                                   command_symbolize};
