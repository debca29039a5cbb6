#include "symbols/symbol_server.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"
#include "layout/output_file.h"

#define MOST_SECONDS "120"
#define MOST_BYTES "536870912"

enum { CURL_NOT_FOUND = 22 };

static const char *server;
static char *outage; /* once it cannot be reached, it is not tried again */

void symbol_server_set(const char *url)
{
    server = url;
}

/* A name comes from the target, and must not lead out of the cache or to another address. */
static bool is_plain_name(const char *name)
{
    return *name && *name != '.' && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._-")];
}

static char *cache_folder(void)
{
    const char *own = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    return own && *own     ? format_text("%s/inquest/symbols", own)
           : home && *home ? format_text("%s/.cache/inquest/symbols", home)
                           : NULL;
}

/* Returns curl's exit status, or a negative errno. */
static int run_curl(const char *url, int output, char *complaint, size_t capacity)
{
    int ends[2], child, status = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -errno;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    char *words[] = {"curl",       "--fail",     "--silent",       "--show-error",      "--globoff",
                     "--location", "--proto",    "=http,https",    "--connect-timeout", "10",
                     "--max-time", MOST_SECONDS, "--max-filesize", MOST_BYTES,          "--url",
                     (char *)url,  NULL};
    int code = posix_spawnp(&child, words[0], &actions, &attributes, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[1]);
    size_t length = 0;
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(ends[0], complaint + length, capacity - 1 - length))) > 0;)
        length += (size_t)size;
    complaint[length] = '\0';
    complaint[strcspn(complaint, "\n")] = '\0';
    close(ends[0]);
    if (!code)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return code ? -code : status == 0 ? 0 : WIFEXITED(status) ? WEXITSTATUS(status) : -EINTR;
}

static char *download(const char *url, const char *folder, const char *name)
{
    AUTO_FREE OutputFile *file = NEW(OutputFile);
    folder_create(folder);
    output_file_create(file, folder, name);
    if (file->fd < 0)
        return format_text("cannot write into %s: %s", folder, strerror(-file->fd));
    char complaint[512] = "";
    int status = run_curl(url, file->fd, complaint, sizeof complaint);
    if (status == 0)
        return output_file_publish(file) == 0 ? NULL : format_text("cannot write into %s", folder);
    output_file_discard(file);
    rmdir(folder);
    if (status == CURL_NOT_FOUND)
        return format_text("the symbol server does not give it: %s", complaint);
    outage = status < 0 ? format_text("--symbol-server needs curl, which cannot be run: %s", strerror(-status))
                        : format_text("the symbol server cannot be reached: %s", complaint);
    return copy_text(outage);
}

char *symbol_server_fetch(const char *name, const char *key, char **failure)
{
    *failure = NULL;
    if (!server)
        return NULL;
    AUTO_FREE char *lower = copy_text(name), *cache = cache_folder();
    for (char *at = lower; *at; at++)
        *at = ascii_lower(*at);
    if (!is_plain_name(lower) || !cache) {
        *failure = copy_text(cache ? "the symbol server is not asked for a file of such a name"
                                   : "the symbol server needs a cache; set HOME or XDG_CACHE_HOME");
        return NULL;
    }
    size_t length = strlen(server);
    AUTO_FREE char *folder = format_text("%s/%s/%s", cache, lower, key), *path = format_text("%s/%s", folder, lower),
                   *url = format_text("%.*s/%s/%s/%s", (int)(length - (length && server[length - 1] == '/')), server,
                                      lower, key, lower);
    if (access(path, R_OK) != 0)
        *failure = outage ? copy_text(outage) : download(url, folder, lower);
    return *failure ? NULL : copy_text(path);
}
