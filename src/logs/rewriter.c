#include "logs/rewriter.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/scan.h"
#include "base/system.h"
#include "logs/documents.h"
#include "logs/memcheck.h"
#include "logs/streams.h"
#include "logs/summary.h"

enum { MAX_HELD_BYTES = 64 * MIB, TICK_MILLISECONDS = 250, NANOSECONDS_PER_MILLISECOND = 1000000 };

struct Rewriter {
    Desk desk;
    Streams streams;
    Documents documents;
    MemcheckError memcheck;
    LogSummary summary;
};

Rewriter *rewriter_create(RewriterSettings settings)
{
    Rewriter *rewriter = NEW(Rewriter);
    rewriter->desk = (Desk){.resolver = resolver_create(settings.folders),
                            .outbox.stream = settings.out.stream,
                            .colour = settings.out.colour,
                            .summary = settings.summarizes ? &rewriter->summary : NULL,
                            .complain = settings.complain};
    return rewriter;
}

void rewriter_destroy(Rewriter *rewriter)
{
    resolver_destroy(&rewriter->desk.resolver);
    text_list_deinit(&rewriter->desk.said);
    summary_deinit(&rewriter->summary);
    free(rewriter);
}

const LogSummary *rewriter_summary(const Rewriter *rewriter)
{
    return &rewriter->summary;
}

LogSummary rewriter_take_summary(Rewriter *rewriter)
{
    LogSummary summary = rewriter->summary;
    rewriter->summary = (LogSummary){0};
    return summary;
}

bool rewriter_has_complained(const Rewriter *rewriter)
{
    return rewriter->desk.failed;
}

static void finish_all(Rewriter *rewriter)
{
    documents_finish(&rewriter->desk, &rewriter->documents);
    streams_finish(&rewriter->desk, &rewriter->streams);
    outbox_send(&rewriter->desk.outbox);
}

static void expire(Rewriter *rewriter)
{
    documents_expire(&rewriter->desk, &rewriter->documents);
    streams_expire(&rewriter->desk, &rewriter->streams);
    outbox_send(&rewriter->desk.outbox);
    if (rewriter->desk.outbox.bytes > MAX_HELD_BYTES)
        finish_all(rewriter);
}

/* Returns what followed a JSON report on the line, or NULL. Only such a report can be in a line that comes in pieces.
 */
static LogLine *take_line(Rewriter *rewriter, LogLine *line, bool is_piece)
{
    Desk *desk = &rewriter->desk;
    bool is_text = !is_piece && strlen(line->text) == line->length;
    CLEANUP(item_deinit) LogItem item = is_text ? item_parse(line->message) : (LogItem){0};
    LogLine *rest = NULL;
    if (is_text && desk->summary)
        memcheck_take(&rewriter->memcheck, line->message, line->number, desk->input, desk->summary);
    if (item.part == PART_DOCUMENT)
        streams_pass(desk, &rewriter->streams, line);
    if (documents_take(desk, &rewriter->documents, line, &item, is_piece, &rest))
        return rest;
    if (item.part == PART_DOCUMENT)
        item_deinit(&item);
    if (item.part == PART_NOTE)
        text_list_add_once(&desk->said, copy_text(item.text));
    if (item.part == PART_NOTE || !is_text || line->length >= MAX_LINE_BYTES)
        outbox_add(&desk->outbox, line);
    else
        streams_take(desk, &rewriter->streams, line, &item);
    return NULL;
}

/* While a report is open, it must be possible to give up on it. */
static void await_input(Rewriter *rewriter, int fd)
{
    Desk *desk = &rewriter->desk;
    for (bool ready = false; !ready; expire(rewriter)) {
        if (desk->outbox.stream)
            fflush(desk->outbox.stream);
        if (rewriter->streams.count + rewriter->documents.count == 0)
            return;
        uint64_t start = system_nanoseconds(CLOCK_MONOTONIC);
        ready = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, TICK_MILLISECONDS) != 0;
        uint64_t waited = (system_nanoseconds(CLOCK_MONOTONIC) - start) / NANOSECONDS_PER_MILLISECOND;
        desk->now.milliseconds += min_u64(waited, TICK_MILLISECONDS); /* it is longer only if we were stopped */
    }
}

static bool can_write(const Outbox *outbox)
{
    return !outbox->stream || !ferror(outbox->stream);
}

void rewriter_read(Rewriter *rewriter, int fd, const char *name)
{
    Desk *desk = &rewriter->desk;
    CLEANUP(line_reader_close) LineReader *lines = line_reader_adopt(fd, name);
    desk->input = name;
    desk->now = (Moment){0};
    outbox_end_line(&desk->outbox);
    for (Line line; can_write(&desk->outbox) && line_reader_next(lines, &line);) {
        bool is_piece = line.number == desk->now.line;
        desk->now.line = line.number;
        for (LogLine *rest = log_line_create(&line); rest; is_piece = false)
            rest = take_line(rewriter, rest, is_piece);
        expire(rewriter);
        if (*line.ending && line_reader_is_drained(lines))
            await_input(rewriter, fd);
    }
    finish_all(rewriter);
    memcheck_finish(&rewriter->memcheck, name, &rewriter->summary);
    Error *error = line_reader_error(lines);
    if (error)
        desk_fail(desk, error);
}

static void read_file(Rewriter *rewriter, const char *path)
{
    bool standard = text_equal(path, "-");
    int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        desk_fail(&rewriter->desk, error_create(errno, "cannot read %s", path));
    else
        rewriter_read(rewriter, fd, standard ? "standard input" : path);
}

static int is_json_name(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && scan_is_done(scan_text(strrchr(entry->d_name, '.'), ".json"));
}

static void read_folder(Rewriter *rewriter, const char *folder)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_json_name, versionsort);
    if (count <= 0)
        desk_fail(&rewriter->desk, count < 0 ? error_create(errno, "cannot read %s", folder)
                                             : error_create(0, "%s holds no records (*.json); name each log", folder));
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = format_text("%s/%s", folder, entries[i]->d_name);
        read_file(rewriter, path);
        free(entries[i]);
    }
}

void rewriter_read_path(Rewriter *rewriter, const char *path)
{
    struct stat status;
    if (!text_equal(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        read_folder(rewriter, path);
    else
        read_file(rewriter, path);
}
