/* inquest leaks */
#include "cli/commands.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "cli/clashes.h"
#include "cli/files.h"
#include "cli/targets.h"
#include "diagnose/holdings.h"
#include "heap/capture.h"
#include "heap/snapshot_reader.h"
#include "report/folded.h"
#include "report/json.h"
#include "stacks/scene.h"
#include "target/processes.h"

enum { FORMAT_TEXT, FORMAT_FOLDED, USUAL_TOP = 10, NO_TOP = INT32_MAX, MAX_SNAPSHOTS = 10000 };

typedef struct {
    const char *name;
    const char *output;
    const char *since;
    const char *json;
    const char *file;
    const char *binary;
    const char *registers;
    bool lost;
    bool count;
    uint64_t sort;
    uint64_t top;
    uint64_t format;
    OptionList symbols;
} Settings;

#define FIELD(field) .offset = offsetof(Settings, field)

static const Option options[] = {
    {"name", "NAME", "the process of this name", OPTION_TEXT, FIELD(name)},
    {"output", "FILE", "keep a snapshot of the process or core; with --format folded, that text", OPTION_TEXT, 'o',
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
    {"registers", "FILE", "for --lost: the registers of a process that a debugger holds", OPTION_TEXT,
     FIELD(registers)},
    {0},
};

static const Syntax syntax = {
    .name = "leaks",
    .usage = "[OPTION]... PID | --name NAME | FILE... [PID]\n\n"
             "Lists the blocks in use by allocation stack: of a process that runs under inquest, of its "
             "core, of a snapshot, or of a\n"
             "GuardRails track. Given several, it ranks the stacks that grow steadily.",
    .epilogue = USUAL_STATUSES,
    .options = options,
    .reads_dotnet = true};

typedef struct {
    Settings settings;
    TextList files; /* the one of --since is first */
    int pid;
    VECTOR(Snapshot) snapshots;
    int live_pid; /* these two: of the process that was read */
    uint64_t pause;
} Job;

static void job_deinit(Job *job)
{
    VECTOR_EACH (snapshot, &job->snapshots)
        snapshot_deinit(snapshot);
    free(job->snapshots.items);
    text_list_deinit(&job->files);
}

/* --out keeps them beside snapshots, where a shell's pattern finds both. */
static bool is_record(const char *path)
{
    return fnmatch("*.json", path, 0) == 0 && file_starts_with(path, "{");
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
    const Settings *settings = &job->settings;
    Paths inputs = {(const char *const *)job->files.items, job->files.count};
    Error *error = check_apart(PATHS(settings->output, settings->json));
    if (error || (error = check_outputs(PATHS(settings->json), inputs)))
        return error;
    return check_outputs(PATHS(settings->output), settings->format == FORMAT_FOLDED ? inputs : (Paths){0});
}

static bool has_one_core(const Job *job)
{
    size_t count = 0;
    for (size_t i = job->settings.since != NULL; i < job->files.count; i++)
        count += file_may_be_core(job->files.items[i]);
    return count == 1;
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
        if (is_record(arguments->operands[i]))
            continue;
        if (!parse_pid(arguments->operands[i], &pid))
            add_path(&job->files, arguments->operands[i]);
        else if (job->pid || settings->name)
            return usage_error(&syntax, "give one process; write a file whose name is a number as ./NAME");
        else
            job->pid = pid;
    }
    bool has_process = job->pid || settings->name;
    if (!has_process && job->files.count == (settings->since != NULL))
        return usage_error(&syntax, arguments->operand_count
                                        ? "those are records of findings, for 'inquest symbolize'; give a snapshot"
                                        : "give a process ID, a core or a snapshot");
    if (job->files.count > MAX_SNAPSHOTS)
        return usage_error(&syntax, "give at most 10,000 snapshots");
    if (settings->output && !has_process && settings->format == FORMAT_TEXT && !has_one_core(job))
        return usage_error(&syntax,
                           "-o keeps a snapshot of a process, or of one core; to keep this report, redirect it");
    if (settings->registers && (!has_process || !settings->lost))
        return usage_error(&syntax, "--registers goes with a process ID and --lost");
    if (settings->binary && settings->symbols.count < MAX_LIST_ITEMS)
        settings->symbols.items[settings->symbols.count++] = settings->binary;
    return protect_inputs(job);
}

static int compare_times(const void *a, const void *b)
{
    uint64_t first = ((const Snapshot *)a)->time, second = ((const Snapshot *)b)->time;
    return (first > second) - (first < second);
}

static Error *keep_snapshot(int fd, Result *output)
{
    char buffer[64 * KIB];
    ssize_t size;
    for (off_t offset = 0; (size = pread(fd, buffer, sizeof buffer, offset)) > 0; offset += size)
        fwrite(buffer, 1, (size_t)size, output->stream);
    return result_commit(output);
}

/* `name` is NULL for a process, and `output` unless the snapshot is to be kept. */
static Error *read_target(Job *job, Target **target, const char *name, const Handover *handover, Result *output)
{
    CLEANUP(capture_deinit) Capture capture;
    Error *error = capture_snapshot(target, job->settings.lost, handover, &capture);
    if (error || (output && output->stream && (error = keep_snapshot(capture.fd, output))))
        return error;
    job->live_pid = capture.pid;
    job->pause = capture.pause;
    AUTO_FREE char *process = format_text("process %d", capture.pid);
    CLEANUP(line_reader_close)
    LineReader *lines = line_reader_adopt(fcntl(capture.fd, F_DUPFD_CLOEXEC, 0), name ? name : process);
    Snapshot *snapshot = VECTOR_ADD(&job->snapshots);
    error = snapshot_read(lines, &(SnapshotFilter){.lost = job->settings.lost}, snapshot);
    VECTOR_EACH (note, &capture.notes)
        *VECTOR_ADD(&snapshot->notes) = copy_text(*note);
    return error;
}

static Error *read_process(Job *job, Result *output)
{
    const char *registers = job->settings.registers;
    CLEANUP(handover_deinit) Handover handover = {0};
    CLEANUP(target_close) Target *target = NULL;
    Error *error = registers ? handover_read(registers, &handover) : NULL;
    if (error || (error = target_open_process(job->pid, &target)))
        return error;
    return read_target(job, &target, NULL, registers ? &handover : NULL, output);
}

static Error *read_file(Job *job, const char *path, Result *output)
{
    if (file_may_be_core(path)) {
        CLEANUP(target_close) Target *target = NULL;
        Error *error = target_open_core(path, &target);
        return error ? error : read_target(job, &target, path, NULL, output);
    }
    CLEANUP(line_reader_close) LineReader *lines;
    Error *error = line_reader_open(path, &lines);
    return error ? error
                 : snapshot_read(lines, &(SnapshotFilter){job->settings.lost, job->settings.binary},
                                 VECTOR_ADD(&job->snapshots));
}

static Error *read_files(Job *job, Result *output)
{
    bool all_timed = true;
    VECTOR_EACH (path, &job->files) {
        Error *error = read_file(job, *path, job->settings.since && path == job->files.items ? NULL : output);
        if (error)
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

static bool has_dotnet(const Snapshot *snapshot)
{
    VECTOR_EACH (module, &snapshot->modules)
        if (module->path && text_after(path_basename(module->path), RUNTIME_FILE_NAME))
            return true;
    return false;
}

/* A snapshot has only addresses for managed frames. Their names are in the process or core that it was taken from. */
static Error *open_origin(const Job *job, const Snapshot *snapshot, Target **target)
{
    return job->pid && job->live_pid ? target_open_process(job->live_pid, target)
           : file_may_be_core(snapshot->name)
               ? target_open_core(snapshot->name, target)
               : error_create(0, "a snapshot lacks them; give the process or its core last");
}

static Holdings rank(const Job *job, Ranker ranker)
{
    const Snapshot *last = &job->snapshots.items[job->snapshots.count - 1];
    Symbolizer *symbolizer = symbolizer_create(&job->settings.symbols);
    CLEANUP(target_close) Target *target = NULL;
    Scene scene = {0};
    Error *error = has_dotnet(last) ? open_origin(job, last, &target) : NULL;
    if (target && !error)
        error = scene_init(&scene, target, symbolizer);
    ranker.managed = scene.managed;
    Holdings holdings =
        diagnose_holdings(symbolizer, job->snapshots.items, job->snapshots.count, job->live_pid, &ranker);
    holdings.pause = job->pause;
    if (error)
        text_list_add_once(&holdings.notes, format_text("managed frames have no names: %s", error->message));
    error_destroy(error);
    scene_gather_notes(&scene, &holdings.notes);
    if (scene.target)
        scene_deinit(&scene);
    symbolizer_destroy(symbolizer);
    return holdings;
}

static Error *report(const Job *job, Result *output, Result *json)
{
    const Settings *settings = &job->settings;
    bool folded = settings->format == FORMAT_FOLDED, top_given = settings->top != NO_TOP;
    size_t shown = top_given ? settings->top : USUAL_TOP;
    Ranker ranker = {settings->lost, settings->sort || settings->count,
                     .top = top_given || !(folded || settings->json) ? shown : 0};
    CLEANUP(holdings_deinit) Holdings holdings = rank(job, ranker);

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
    Result *kept = keeps_snapshot ? &output : NULL;
    Error *error = check_symbol_paths(&settings->symbols);
    if (error || (settings->name && (error = processes_find(settings->name, &job->pid))) ||
        (error = result_open(&output, settings->output, keeps_snapshot)) ||
        (error = result_open(&json, settings->json, false)) || (error = read_files(job, job->pid ? NULL : kept)) ||
        (job->pid && (error = read_process(job, kept))))
        return error;
    return report(job, &output, &json);
}

static int command_leaks(char **words)
{
    CLEANUP(job_deinit) Job job = {.settings.top = NO_TOP};
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, &job.settings, &arguments);
    if (arguments.helped || error || (error = plan(&job, &arguments)))
        return cli_conclude(error, STATUS_BAD_USAGE);
    return cli_conclude(perform(&job), STATUS_FAILED);
}

const Command leaks_command = {&syntax, "list the blocks in use, lost or growing, of a process, a core or snapshots",
                               command_leaks};
