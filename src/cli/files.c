#include "cli/files.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/unfinished.h"
#include "target/unpack.h"

Error *open_in_place(const char *path, int flags, unsigned mode, FILE **stream)
{
    int fd = output_open(path, flags, mode);
    *stream = fd < 0 ? NULL : fdopen(fd, "w");
    if (fd == -ERROR_PLANTED_LINK)
        return error_create(0,
                            "will not write to %s: it is a link that another user has made; remove it, or name its "
                            "target",
                            path);
    return *stream ? NULL : error_create(fd < 0 ? -fd : errno, "cannot write to %s", path);
}

/* Appending lets processes that outlive us add to the log. */
Error *open_stream(const char *path, FILE **stream)
{
    if (!text_equal(path, "-"))
        return open_in_place(path, O_APPEND | (names_descriptor(path) ? 0 : O_TRUNC), 0666, stream);
    int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    *stream = fd < 0 ? NULL : fdopen(fd, "w");
    return *stream ? NULL : error_create(errno, "cannot write to standard output");
}

static Error *open_file_of(Result *result, bool is_private)
{
    if (result->file->fd < 0)
        return error_create(-result->file->fd, "cannot write to %s", result->path);
    unfinished_add(result->file->partial);
    mode_t mask = umask(0);
    umask(mask);
    if (!is_private)
        fchmod(result->file->fd, 0666 & ~mask);
    result->stream = fdopen(fcntl(result->file->fd, F_DUPFD_CLOEXEC, 0), "w");
    return result->stream ? NULL : error_create(errno, "cannot write to %s", result->path);
}

/* A link of the user's own is followed, as it is after ">". */
Error *result_open(Result *result, const char *path, bool is_private)
{
    *result = (Result){.path = path};
    struct stat status;
    if (!path || text_equal(path, "-"))
        return path ? open_stream(path, &result->stream) : NULL;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        Error *error = open_stream(path, &result->stream);
        if (!error && is_private && fstat(fileno(result->stream), &status) == 0 && S_ISREG(status.st_mode))
            fchmod(fileno(result->stream), 0600);
        return error;
    }
    result->file = NEW(OutputFile);
    output_file_create(result->file, NULL, path);
    return open_file_of(result, is_private);
}

Error *result_open_numbered(Result *result, const char *folder, int pid, const char *suffix)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    OutputFile *file = NEW(OutputFile);
    output_file_create_numbered(file, folder, host, pid, suffix);
    *result = (Result){.path = file->path, .file = file};
    return open_file_of(result, true);
}

Error *finish_stream(FILE *stream, const char *name)
{
    return !stream || (fflush(stream) == 0 && !ferror(stream)) ? NULL : error_create(errno, "cannot write to %s", name);
}

Error *result_commit(Result *result)
{
    Error *error = finish_stream(result->stream, result->path);
    if (!error && result->file) {
        int code = -output_file_publish(result->file);
        error = code ? error_create(code, "cannot write to %s", result->path) : NULL;
        result->file->fd = -1;
    }
    result_close(result);
    return error;
}

void result_close(Result *result)
{
    if (result->stream)
        fclose(result->stream);
    if (result->file && result->file->fd >= 0)
        output_file_discard(result->file);
    if (result->file)
        unfinished_forget(result->file->partial);
    free(result->file);
    *result = (Result){0};
}

Error *check_symbol_paths(const OptionList *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (access(paths->items[i], R_OK) != 0)
            return error_create(errno, "cannot look for symbols in %s", paths->items[i]);
    return NULL;
}

static Error *check_folder(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        return error_create(ENOTDIR, "cannot use %s for --out", path);
    return access(path, W_OK | X_OK) == 0 ? NULL : error_create(errno, "cannot use %s for --out", path);
}

Error *make_folder(const char *path)
{
    int code = -folder_create(path);
    return code ? error_create(code, "cannot create %s", path) : check_folder(path);
}

typedef struct {
    char bytes[8];
} Start;

static Start start_of(const char *path)
{
    struct stat status;
    Start start = {0};
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        system_read_file(path, start.bytes, sizeof start.bytes);
    return start;
}

bool file_starts_with(const char *path, const char *magic)
{
    Start start = start_of(path);
    return text_after(start.bytes, magic) != NULL;
}

bool file_may_be_core(const char *path)
{
    Start start = start_of(path);
    return begins_like_core(start.bytes);
}

bool names_descriptor(const char *path)
{
    return text_after(path, "/dev/std") || text_after(path, "/dev/fd/") || text_after(path, "/proc/self/fd/");
}

bool is_standard_output(const char *path)
{
    return path && text_equal(path, "-");
}

const char *report_path(const char *output, const char *json)
{
    return output ? output : is_standard_output(json) ? NULL : "-";
}

Error *results_open(const char *output, const char *json_path, Result *report, Result *json)
{
    Error *error = result_open(report, report_path(output, json_path), false);
    return error ? error : result_open(json, json_path, false);
}

Error *choose_page(const Result *report, PageChoice choice, bool *is_page)
{
    *is_page = report->stream &&
               (choice == PAGE_BY_NAME ? fnmatch("*.html", report->path, FNM_CASEFOLD) == 0 : choice == PAGE_YES);
    return *is_page && isatty(fileno(report->stream))
               ? error_create(0, "a page is not for a terminal; give a file with -o")
               : NULL;
}
