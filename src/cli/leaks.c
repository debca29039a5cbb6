/* inquest leaks */
#include "cli/commands.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"

#include "cli/files.h"
#include "cli/targets.h"
#include "diagnose/holdings.h"
#include "heap/capture.h"
#include "heap/snapshot_reader.h"
#include "report/folded.h"
#include "report/json.h"

enum { FORMAT_TEXT, FORMAT_FOLDED, USUAL_TOP = 10, NO_TOP = INT32_MAX, MAX_SNAPSHOTS = 10000 };

typedef struct {
    const char *output;
    const char *since;
    const char *json;
    const char *file;
    const char *binary;
    bool lost;
    bool count;
    uint64_t sort;
    uint64_t top;
    uint64_t format;
    OptionList symbols;
} Settings;

#define FIELD(name) .offset = offsetof(Settings, name)

static const Option options[] = {
    {"output", "FILE", "keep a snapshot of the process; with --format folded, that text", OPTION_TEXT, 'o',
     FIELD(output)},
    {"since", "FILE", "show only what has grown since this snapshot", OPTION_TEXT, FIELD(since)},
    {"lost", NULL, "show only what nothing points to; this stops the process briefly", OPTION_FLAG, FIELD(lost)},
    {"sort", "bytes|count", "what to rank stacks by (default bytes)", OPTION_CHOICE, FIELD(sort)},
    {NULL, NULL, "the same as --sort count", OPTION_FLAG, 'c', FIELD(count)},
    {"top", "N", "how many stacks to show (default 10, or all in JSON and folded text); 0 for all", OPTION_NUMBER, 't',
     FIELD(top), .maximum = NO_TOP - 1},
    {"format", "text|folded", "folded is the input of flame graph tools", OPTION_CHOICE, FIELD(format)},
    {"json", "FILE", "also write the findings as JSON; - prints them in place of the text", OPTION_TEXT, FIELD(json)},
    {"symbols", "DIR", "also look for programs, libraries and debug files under DIR; repeatable", OPTION_LIST,
     FIELD(symbols)},
    {"file", "FILE", "a file to read, even if its name is a number", OPTION_TEXT, 'f', FIELD(file)},
    {"binary", "BINARY", "the program that a GuardRails track is of", OPTION_TEXT, 'b', FIELD(binary)},
    {0},
};

static const Syntax syntax = {"leaks",
                              "[OPTION]... PID | FILE... [PID]\n\n"
                              "Lists the blocks in use by allocation stack: of a process that runs under inquest, of a "
                              "snapshot, or of a GuardRails\n"
                              "track. Given several, it ranks the stacks that grow steadily.",
                              USUAL_STATUSES,
                              options,
                              false,
                              false};

typedef struct {
    Settings settings;
    TextList files; /* the one of --since is first */
    int pid;
    VECTOR(Snapshot) snapshots;
    Capture capture;
} Job;

static void job_deinit(Job *job)
{
    VECTOR_EACH (snapshot, &job->snapshots)
        snapshot_deinit(snapshot);
    free(job->snapshots.items);
    text_list_deinit(&job->files);
    free(job->capture.note);
    system_close(&job->capture.fd);
}

/* A folder stands for the snapshots in it. */
static void add_path(TextList *files, const char *path)
{
    size_t before = files->count;
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (fnmatch("*.snapshot", entry->d_name, 0) == 0)
            *VECTOR_ADD(files) = format_text("%s/%s", path, entry->d_name);
    if (folder)
        closedir(folder);
    if (files->count == before)
        *VECTOR_ADD(files) = copy_text(path);
}

/* Only a new snapshot may take the place of the one that it is compared with. */
static Error *protect_inputs(const Job *job)
{
    const char *const outputs[] = {job->settings.json,
                                   job->settings.format == FORMAT_FOLDED ? job->settings.output : NULL};
    VECTOR_EACH (path, &job->files)
        for (size_t i = 0; i < COUNT_OF(outputs); i++)
            if (outputs[i] && is_same_file(outputs[i], *path))
                return error_create(0, "the report would overwrite %s; give it another file", *path);
    return NULL;
}

static Error *plan(Job *job, const Arguments *arguments)
{
    Settings *settings = &job->settings;
    if (settings->since)
        *VECTOR_ADD(&job->files) = copy_text(settings->since);
    if (settings->file)
        *VECTOR_ADD(&job->files) = copy_text(settings->file);
    for (size_t i = 0; i < arguments->operand_count; i++) {
        int pid;
        if (!parse_pid(arguments->operands[i], &pid))
            add_path(&job->files, arguments->operands[i]);
        else if (job->pid)
            return usage_error(&syntax, "give one process ID; write a file whose name is a number as ./NAME");
        else
            job->pid = pid;
    }
    if (!job->pid && job->files.count == (settings->since != NULL))
        return usage_error(&syntax, "give a process ID or a snapshot");
    if (job->files.count > MAX_SNAPSHOTS)
        return usage_error(&syntax, "give at most 10,000 snapshots");
    if (settings->output && !job->pid && settings->format == FORMAT_TEXT)
        return usage_error(&syntax, "-o keeps a snapshot of a process; to keep this report, redirect it");
    if (settings->binary && settings->symbols.count < MAX_LIST_ITEMS)
        settings->symbols.items[settings->symbols.count++] = settings->binary;
    return protect_inputs(job);
}

static int compare_times(const void *a, const void *b)
{
    uint64_t first = ((const Snapshot *)a)->time, second = ((const Snapshot *)b)->time;
    return (first > second) - (first < second);
}

static Error *read_files(Job *job)
{
    bool all_timed = true;
    VECTOR_EACH (path, &job->files) {
        CLEANUP(line_reader_close) LineReader *lines;
        Error *error = line_reader_open(*path, &lines);
        if (error || (error = snapshot_read(lines, &(SnapshotFilter){job->settings.lost, job->settings.binary},
                                            VECTOR_ADD(&job->snapshots))))
            return error;
        const Snapshot *latest = &job->snapshots.items[job->snapshots.count - 1];
        if (latest->is_track != job->snapshots.items->is_track || (latest->is_track && job->pid))
            return error_create(
                0, "a track has fewer frames and no mappings, so it cannot be compared with a snapshot or a process");
        all_timed &= latest->time != 0;
    }
    size_t fixed = job->settings.since != NULL; /* a shell's pattern puts 10 before 2 */
    if (all_timed && job->snapshots.count > fixed)
        qsort(job->snapshots.items + fixed, job->snapshots.count - fixed, sizeof(Snapshot), compare_times);
    return NULL;
}

static Error *keep_snapshot(int fd, Result *output)
{
    char buffer[64 * KIB];
    ssize_t size;
    for (off_t offset = 0; (size = pread(fd, buffer, sizeof buffer, offset)) > 0; offset += size)
        fwrite(buffer, 1, (size_t)size, output->stream);
    return result_commit(output);
}

static Error *read_process(Job *job, Result *output)
{
    Error *error = capture_snapshot(job->pid, job->settings.lost, &job->capture);
    if (error || (output && output->stream && (error = keep_snapshot(job->capture.fd, output))))
        return error;
    AUTO_FREE char *name = format_text("process %d", job->capture.pid);
    CLEANUP(line_reader_close) LineReader *lines = line_reader_adopt(fcntl(job->capture.fd, F_DUPFD_CLOEXEC, 0), name);
    Snapshot *snapshot = VECTOR_ADD(&job->snapshots);
    error = snapshot_read(lines, &(SnapshotFilter){.lost = job->settings.lost}, snapshot);
    if (job->capture.note)
        *VECTOR_ADD(&snapshot->notes) = copy_text(job->capture.note);
    return error;
}

static Error *report(const Job *job, Result *output, Result *json)
{
    const Settings *settings = &job->settings;
    bool folded = settings->format == FORMAT_FOLDED, top_given = settings->top != NO_TOP;
    size_t shown = top_given ? settings->top : USUAL_TOP;
    Ranker ranker = {settings->lost, settings->sort || settings->count,
                     top_given || !(folded || settings->json) ? shown : 0};
    Symbolizer *symbolizer = symbolizer_create(&settings->symbols);
    CLEANUP(holdings_deinit)
    Holdings holdings =
        diagnose_holdings(symbolizer, job->snapshots.items, job->snapshots.count, job->capture.pid, &ranker);
    symbolizer_destroy(symbolizer);
    holdings.pause = job->capture.pause;

    bool prints = !is_standard_output(settings->json) && !is_standard_output(settings->output);
    if (folded && (prints || output->stream))
        folded_write_findings(output->stream ? output->stream : stdout, &holdings.findings, ranker.by_count);
    if (!folded && prints)
        text_write_holdings(cli_text_output(stdout), &holdings, shown);
    for (size_t i = 0; folded && i < holdings.notes.count; i++)
        cli_complain(holdings.notes.items[i]);
    if (json->stream)
        json_write_holdings(json->stream, &holdings);
    Error *error = result_commit(json);
    return error || (error = result_commit(output)) ? error : finish_stream(stdout, "standard output");
}

static Error *perform(Job *job)
{
    const Settings *settings = &job->settings;
    bool keeps_snapshot = settings->format == FORMAT_TEXT;
    CLEANUP(result_close) Result output = {0}, json = {0};
    Error *error = check_symbol_paths(&settings->symbols);
    if (error || (error = read_files(job)) || (error = result_open(&output, settings->output, keeps_snapshot)) ||
        (error = result_open(&json, settings->json, false)) ||
        (job->pid && (error = read_process(job, keeps_snapshot ? &output : NULL))))
        return error;
    return report(job, &output, &json);
}

int command_leaks(char **words)
{
    CLEANUP(job_deinit) Job job = {.settings.top = NO_TOP, .capture.fd = -1};
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, &job.settings, &arguments);
    if (arguments.helped || error || (error = plan(&job, &arguments)))
        return cli_conclude(error, STATUS_BAD_USAGE);
    return cli_conclude(perform(&job), STATUS_FAILED);
}
