#include "cli/shell/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/clashes.h"
#include "cli/files.h"
#include "cli/meter.h"
#include "cli/subprocess.h"

static Error *open_program(const char *command, Destination *destination)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_create(errno, "cannot make a pipe");
    int code = subprocess_start((char *[]){"/bin/sh", "-c", (char *)command, NULL}, ends[0], STDOUT_FILENO,
                                &destination->child);
    close(ends[0]);
    if (code)
        close(ends[1]);
    destination->stream = code ? NULL : fdopen(ends[1], "w");
    return code ? error_create(code, "cannot start /bin/sh") : NULL;
}

/* What a target holds may be secret. */
static Error *open_file(char *path, bool appends, Destination *destination)
{
    size_t length = strlen(path);
    if (length > 1 && (path[0] == '"' || path[0] == '\'') && path[length - 1] == path[0])
        (path++)[length - 1] = '\0';
    else if (strchr(path, ' ') || !path[strspn(path, "0123456789.")])
        return error_create(0, "'%s' does not look like a file; quote its name, or put a comparison in parentheses",
                            path);
    Error *error = check_outputs(PATHS(path), (Paths){0});
    destination->name = path;
    return error ? error : open_in_place(path, appends ? O_APPEND : O_TRUNC, 0600, &destination->stream);
}

Error *destination_open(Redirection to, FILE *usual, Destination *destination)
{
    bool is_own = to.kind != REDIRECT_NONE, is_pipe = to.kind == REDIRECT_PIPE;
    *destination = (Destination){.stream = is_own ? NULL : usual, .name = "standard output", .is_own = is_own};
    if (!is_own)
        return NULL;
    if (!*to.text)
        return error_create(0, "%s", is_pipe ? "give a program after |" : "give a file after >");
    return is_pipe ? open_program(to.text, destination) : open_file(to.text, to.kind == REDIRECT_APPEND, destination);
}

Error *destination_close(Destination *destination)
{
    if (!destination->stream)
        return NULL;
    Error *error = destination->child ? NULL : finish_stream(destination->stream, destination->name);
    int status = 0;
    if (destination->is_own)
        fclose(destination->stream);
    while (destination->child && waitpid(destination->child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (WIFEXITED(status) && (WEXITSTATUS(status) == STATUS_NOT_FOUND || WEXITSTATUS(status) == STATUS_CANNOT_EXECUTE))
        return error_create(0, "the program after | could not be run");
    return error;
}

typedef struct {
    FILE *stream;
    const Subject *subject;
    FILE *kept; /* a temporary file, or NULL */
} Patience;

static bool pass_on_kept(Patience *patience)
{
    char buffer[64 * KIB];
    bool is_whole = !patience->kept || fflush(patience->kept) == 0;
    if (patience->kept) {
        rewind(patience->kept);
        for (size_t size; is_whole && (size = fread(buffer, 1, sizeof buffer, patience->kept)) > 0;)
            is_whole = fwrite(buffer, 1, size, patience->stream) == size;
        fclose(patience->kept);
    }
    patience->kept = NULL;
    return is_whole;
}

static ssize_t write_patiently(void *context, const char *bytes, size_t size)
{
    Patience *patience = context;
    bool waits =
        patience->subject->stop && !patience->subject->is_pinned && (patience->kept || (patience->kept = tmpfile()));
    if (!waits)
        meter_clear();
    if (waits)
        return (ssize_t)fwrite(bytes, 1, size, patience->kept);
    return pass_on_kept(patience) ? (ssize_t)fwrite(bytes, 1, size, patience->stream) : 0;
}

static int close_patiently(void *context)
{
    bool is_whole = pass_on_kept(context);
    free(context);
    return is_whole ? 0 : -1;
}

FILE *patient_stream(FILE *stream, const Subject *subject)
{
    if (!stream)
        return NULL;
    Patience *patience = NEW(Patience);
    *patience = (Patience){stream, subject, NULL};
    FILE *patient =
        fopencookie(patience, "w", (cookie_io_functions_t){.write = write_patiently, .close = close_patiently});
    if (!patient)
        abort();
    return patient;
}
