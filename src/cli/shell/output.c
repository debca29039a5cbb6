#include "cli/shell/output.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/lines.h"
#include "base/system.h"
#include "cli/files.h"
#include "cli/meter.h"

/* Not within quotes, brackets or the angles of a template or of a name that C# has made up, and not part of "->", ">="
 * or "||". */
static char *find_redirection(char *line, bool is_expression)
{
    char quote = 0;
    int depth = 0, angles = 0;
    for (char *at = line, before = ' '; *at; before = *at++) {
        if (quote || *at == '"' || *at == '\'' || *at == '\\') {
            quote = (char)(*at == '\\' ? quote : !quote ? *at : *at == quote ? 0 : quote);
            at += *at == '\\' && at[1];
            continue;
        }
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        bool closes = *at == '>' && angles > 0 && before != '-';
        angles +=
            (*at == '<' && (isalnum((uint8_t)before) || strchr(angles ? "_.+<" : "_.+", before)) && strchr(at, '>')) -
            closes;
        bool is_pipe = *at == '|' && at[1] != '|' && before != '|',
             is_file = *at == '>' && !closes && before != '-' && at[1] != '=';
        if ((is_pipe || is_file) && depth <= 0 && (!is_expression || before == ' '))
            return at;
    }
    return NULL;
}

int program_start(char *const *arguments, int input, int output, int *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (output != STDOUT_FILENO)
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int code = posix_spawnp(child, arguments[0], &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

static Error *open_program(const char *command, Destination *destination)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_create(errno, "cannot make a pipe");
    int code =
        program_start((char *[]){"/bin/sh", "-c", (char *)command, NULL}, ends[0], STDOUT_FILENO, &destination->child);
    close(ends[0]);
    if (code)
        close(ends[1]);
    destination->stream = code ? NULL : fdopen(ends[1], "w");
    return code ? error_create(code, "cannot start /bin/sh") : NULL;
}

/* What a target holds may be secret. A core is never what someone means to overwrite with text. */
static Error *open_file(char *path, bool appends, Destination *destination)
{
    size_t length = strlen(path);
    if (length > 1 && (path[0] == '"' || path[0] == '\'') && path[length - 1] == path[0])
        (path++)[length - 1] = '\0';
    else if (strchr(path, ' ') || !path[strspn(path, "0123456789.")])
        return error_create(0, "'%s' does not look like a file; quote its name, or put a comparison in parentheses",
                            path);
    char magic[5] = "";
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && system_read_file(path, magic, sizeof magic) > 0 &&
        (strcmp(magic, "\177ELF") == 0 || strcmp(magic, "\x28\xb5\x2f\xfd") == 0))
        return error_create(0, "%s is a core or a program; give another file", path);
    destination->name = path;
    return open_in_place(path, appends ? O_APPEND : O_TRUNC, 0600, &destination->stream);
}

Error *destination_open(char *line, bool is_expression, FILE *usual, Destination *destination)
{
    char *mark = find_redirection(line, is_expression);
    *destination = (Destination){.stream = mark ? NULL : usual, .name = "standard output", .is_own = mark != NULL};
    if (!mark)
        return NULL;
    bool is_pipe = *mark == '|', appends = !is_pipe && mark[1] == '>';
    char *rest = trim(mark + 1 + appends);
    *mark = '\0';
    if (!*rest)
        return error_create(0, "%s", is_pipe ? "give a program after |" : "give a file after >");
    return is_pipe ? open_program(rest, destination) : open_file(rest, appends, destination);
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
