#include "symbols/elf/servers.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"

#define LOOK_UP(library, name) ((__typeof__(name) *)dlsym(library, #name))

enum { DEFAULT_SECONDS = 30, MAX_SECONDS = 86400, MICROSECONDS = 1000000 };

/* From the child: EINPROGRESS when it turns to the network, and then the outcome. */
typedef struct {
    int error;
    char path[PIPE_BUF - sizeof(int)];
} Message;

static void (*report_progress)(const char *line);
static int pipe_to_parent;

void servers_set_progress(void (*report)(const char *line))
{
    report_progress = report;
}

static uint64_t limit_seconds(void)
{
    const char *text = getenv(DEBUGINFOD_MAXTIME_ENV_VAR);
    uint64_t seconds;
    if (!text || !text_number(text, 10, &seconds))
        return DEFAULT_SECONDS;
    return seconds == 0 ? MAX_SECONDS : min_u64(seconds, MAX_SECONDS);
}

static void tell_parent(int error, const char *path)
{
    Message message = {.error = error};
    Writer writer = WRITER_OVER(message.path);
    writer_text(&writer, path);
    system_write_all(pipe_to_parent, &message, sizeof message);
}

static int on_progress(debuginfod_client *client, long done, long total)
{
    static bool told;
    (void)client, (void)done, (void)total;
    if (!told)
        tell_parent(EINPROGRESS, "");
    told = true;
    return 0;
}

static void end_after(uint64_t nanoseconds)
{
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGALRM);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &others, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    uint64_t time = nanoseconds / (NANOSECONDS / MICROSECONDS) + 1;
    setitimer(ITIMER_REAL,
              &(struct itimerval){.it_value = {(time_t)(time / MICROSECONDS), (long)(time % MICROSECONDS)}}, NULL);
}

/* Runs in the child. */
static void ask(BuildId id, uint64_t time_left)
{
    end_after(time_left);
    unsetenv(DEBUGINFOD_MAXTIME_ENV_VAR);
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
    debuginfod_client *client = library ? LOOK_UP(library, debuginfod_begin)() : NULL;
    if (!client) {
        tell_parent(ELIBACC, "");
        return;
    }
    char *path = NULL;
    LOOK_UP(library, debuginfod_set_progressfn)(client, on_progress);
    int fd = LOOK_UP(library, debuginfod_find_debuginfo)(client, id.bytes, (int)id.size, &path);
    tell_parent(fd < 0 ? -fd : 0, fd < 0 ? "" : path);
}

static Message await_outcome(int fd, const char *name, uint64_t time_left)
{
    Message message;
    while (TEMP_FAILURE_RETRY(read(fd, &message, sizeof message)) == sizeof message) {
        if (message.error != EINPROGRESS)
            return message;
        AUTO_FREE char *line = format_text("asking debuginfod for the symbols of %s, for at most %lu s", name,
                                           (time_left + NANOSECONDS - 1) / NANOSECONDS);
        if (report_progress)
            report_progress(line);
    }
    return (Message){.error = ECANCELED};
}

static Message ask_through_child(BuildId id, const char *name, uint64_t time_left)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return (Message){.error = errno};
    pid_t child = fork();
    if (child == 0) {
        pipe_to_parent = ends[1];
        ask(id, time_left);
        _exit(EXIT_SUCCESS);
    }
    Message outcome = {.error = errno};
    close(ends[1]);
    if (child > 0) {
        outcome = await_outcome(ends[0], name, time_left);
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
    close(ends[0]);
    return outcome;
}

static char *explain(int error, bool out_of_time)
{
    if (error == ELIBACC)
        return copy_text("debuginfod was not asked, as " DEBUGINFOD_SONAME " is not installed");
    if (out_of_time)
        return format_text("debuginfod's time limit of %lu s ran out, which " DEBUGINFOD_MAXTIME_ENV_VAR " can raise",
                           limit_seconds());
    return error == ENOENT ? copy_text("debuginfod does not have it")
                           : format_text("debuginfod failed: %s", strerror(error));
}

/* The client cannot be told to use only its cache: given no servers, it records that they lack the file. */
static char *find_in_cache(BuildId id)
{
    static const char *const places[][2] = {{DEBUGINFOD_CACHE_PATH_ENV_VAR, ""},
                                            {"XDG_CACHE_HOME", "/debuginfod_client"},
                                            {"HOME", "/.cache/debuginfod_client"}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *folder = getenv(places[i][0]);
        if (!folder)
            continue;
        struct stat status;
        AUTO_FREE char *path = format_text("%s%s/%s/debuginfo", folder, places[i][1], build_id_hex(id).text);
        return stat(path, &status) == 0 && status.st_size > 0 ? copy_text(path) : NULL;
    }
    return NULL;
}

char *servers_fetch(Servers *servers, BuildId id, const char *name, char **failure)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !urls[strspn(urls, " ")] || id.size == 0)
        return NULL;
    uint64_t limit = limit_seconds() * NANOSECONDS, start = system_nanoseconds(CLOCK_MONOTONIC);
    if (servers->waited >= limit) {
        char *cached = find_in_cache(id);
        *failure = cached ? NULL : explain(0, true);
        return cached;
    }
    Message outcome = ask_through_child(id, name, limit - servers->waited);
    servers->waited += system_nanoseconds(CLOCK_MONOTONIC) - start;
    if (outcome.error == 0)
        return copy_text(outcome.path);
    *failure = explain(outcome.error, servers->waited >= limit);
    return NULL;
}
