#include "triage/triage.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "analyze/analyze.h"
#include "base/hash.h"
#include "base/progress.h"
#include "base/text.h"
#include "logs/rewriter.h"
#include "logs/summary.h"
#include "target/unpack.h"

enum { MAX_NOTES = 100 };

typedef struct {
    Triage *triage;
    Rewriter *rewriter;
    Symbolizer *symbolizer;
    Index seen; /* files, by device and inode */
} Reader;

static void skip(Reader *reader, Error *error)
{
    *VECTOR_ADD(&reader->triage->skipped) = copy_text(error->message);
    error_destroy(error);
}

static void add_finding(Reader *reader, Finding *finding, const char *path, uint64_t file_time)
{
    if (!kind_is_note(finding->incident.kind))
        triage_add(reader->triage, signature_of_finding(finding), finding, path,
                   finding->time ? finding->time : file_time);
}

/* Where no thread is marked as the crashed one, the first stack is the one that matters. */
static void add_report(Reader *reader, LoggedReport *report, const char *path, uint64_t time)
{
    LoggedStack *chosen = report->stacks.items;
    VECTOR_EACH (logged, &report->stacks)
        chosen = logged->crashed && !chosen->crashed ? logged : chosen;
    if (report->is_of_finding || !chosen || chosen->stack.frames.count == 0)
        return;
    Finding finding = {.pid = report->pid, .stacks[ROLE_ACCESS] = chosen->stack};
    chosen->stack = (CallStack){0};
    AUTO_FREE char *label = format_text("%s report", report->form);
    triage_add(reader->triage, signature_of_stack(label, &finding.stacks[ROLE_ACCESS]), &finding, path, time);
}

/* Closes the descriptor. */
static void read_log(Reader *reader, int fd, const char *path, uint64_t time)
{
    rewriter_read(reader->rewriter, fd, path);
    CLEANUP(summary_deinit) LogSummary summary = rewriter_take_summary(reader->rewriter);
    VECTOR_EACH (finding, &summary.findings)
        add_finding(reader, finding, path, time);
    VECTOR_EACH (report, &summary.reports)
        add_report(reader, report, path, time);
    VECTOR_EACH (failure, &summary.failures)
        *VECTOR_ADD(&reader->triage->skipped) = copy_text(*failure);
    VECTOR_EACH (note, &summary.notes)
        if (summary.failures.count == 0 && reader->triage->notes.count < MAX_NOTES)
            text_list_add_once(&reader->triage->notes, copy_text(*note));
}

static Error *read_core(Reader *reader, const char *path, uint64_t time)
{
    Target *target;
    Error *error = target_open_core(text_equal(path, "-") ? "/dev/stdin" : path, &target);
    if (error)
        return error;
    Subject subject;
    CLEANUP(analysis_deinit) Analysis analysis = {0};
    if (!(error = subject_init(&subject, target, reader->symbolizer)))
        error = analyze_until_found(&subject, &analysis);
    subject_deinit(&subject);
    if (error) {
        Error *named = error_create(0, "%s: %s", path, error->message);
        error_destroy(error);
        return named;
    }
    if (analysis.findings.count == 0)
        return NULL;
    VECTOR_EACH (note, &analysis.notes)
        text_list_add_once(&analysis.findings.items->notes, copy_text(*note));
    add_finding(reader, analysis.findings.items, path, time);
    return NULL;
}

static Error *read_contents(Reader *reader, const char *path)
{
    static const struct {
        const char *magic;
        const char *name;
    } packers[] = {{"\x1f\x8b", "gzip"},
                   {"\xfd"
                    "7zXZ",
                    "xz"},
                   {"BZh9", "bzip2"},
                   {"\x04\x22\x4d\x18", "lz4"}};
    int fd =
        text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_create(errno, "cannot read %s", path);
    uint64_t modified = (uint64_t)(S_ISREG(status.st_mode) ? status.st_mtime : time(NULL));
    char start[8] = "";
    bool is_core = pread(fd, start, sizeof start - 1, 0) > 0 && begins_like_core(start);
    const char *packer = NULL;
    for (size_t i = 0; i < COUNT_OF(packers); i++)
        packer = text_after(start, packers[i].magic) ? packers[i].name : packer;
    if (!is_core && !packer) {
        read_log(reader, fd, path, modified);
        return NULL;
    }
    close(fd);
    return packer ? error_create(0, "%s is compressed with %s; unpack it, or pipe a log to 'inquest triage -'", path,
                                 packer)
                  : read_core(reader, path, modified);
}

static void read_file(Reader *reader, const char *path)
{
    Triage *triage = reader->triage;
    uint64_t before = triage->reports + triage->skipped.count;
    triage->files++;
    Error *error = read_contents(reader, path);
    if (error)
        skip(reader, error);
    if (triage->reports + triage->skipped.count == before)
        *VECTOR_ADD(&triage->clean) = copy_text(path);
}

static bool is_new(Reader *reader, const struct stat *status)
{
    size_t count = reader->seen.count;
    return index_intern(&reader->seen, hash_word(hash_word(0, status->st_dev), status->st_ino), count) == count;
}

/* Within a folder no link is followed and no pipe is waited for; a file that is still being written is left out. */
static void visit(Reader *reader, const FTSENT *entry)
{
    const char *suffix = strrchr(entry->fts_name, '.'), *path = entry->fts_path;
    bool is_named = entry->fts_level == FTS_ROOTLEVEL;
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
        skip(reader, error_create(entry->fts_errno, "cannot read %s", path));
    else if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP || entry->fts_info == FTS_DC)
        return;
    else if (!is_named && entry->fts_info != FTS_F)
        skip(reader, error_create(0, "%s is a link or a special file; name it to have it read", path));
    else if (!is_named && suffix && text_equal(suffix, ".part"))
        skip(reader, error_create(0, "%s is still being written", path));
    else if (is_new(reader, entry->fts_statp))
        read_file(reader, path);
}

static int by_name(const FTSENT **left, const FTSENT **right)
{
    return strverscmp((*left)->fts_name, (*right)->fts_name);
}

static void read_path(Reader *reader, char *path)
{
    FTS *tree = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    if (!tree) {
        skip(reader, error_create(errno, "cannot read %s", path));
        return;
    }
    for (const FTSENT *entry; progress_step("reading", 0, 0) && (entry = fts_read(tree));)
        visit(reader, entry);
    fts_close(tree);
}

void triage_read(char *const *paths, const OptionList *symbol_folders, Triage *triage)
{
    *triage = (Triage){0};
    Reader reader = {triage,
                     rewriter_create((RewriterSettings){.folders = symbol_folders, .summarizes = true}),
                     symbolizer_create(symbol_folders),
                     {0}};
    for (; *paths; paths++) {
        if (text_equal(*paths, "-"))
            read_file(&reader, *paths);
        else
            read_path(&reader, *paths);
    }
    rewriter_destroy(reader.rewriter);
    symbolizer_destroy(reader.symbolizer);
    index_deinit(&reader.seen);
    triage_finish(triage);
}
