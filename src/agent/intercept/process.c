/* exec, spawn and the exits that skip the exit handlers. A new program stays under the agent even if its environment
 * was scrubbed, and one that cannot be checked is named. All of this may run in a child of vfork. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/checker.h"
#include "agent/crash/crash.h"
#include "agent/intercept/next.h"
#include "agent/intercept/thunk_x86_64.h"
#include "agent/report.h"
#include "agent/signals/signals.h"

/* Longer paths are executed without a look at them, since the stack may be a small one. */
enum { PROBED_PATH_BYTES = 1024 };

typedef enum { BY_EXECVE, BY_EXECVPE, BY_EXECVEAT, BY_SPAWN, BY_SPAWNP } Way;

typedef struct {
    Way way;
    const char *path;
    char *const *arguments;
    char *const *environment;
    int directory; /* for execveat */
    int flags;
    pid_t *pid; /* for spawning */
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
} Execution;

DECLARE_NEXT(int, execve, const char *, char *const *, char *const *);
DECLARE_NEXT(int, execvpe, const char *, char *const *, char *const *);
DECLARE_NEXT(int, execveat, int, const char *, char *const *, char *const *, int);
DECLARE_NEXT(int, posix_spawn, pid_t *, const char *, const posix_spawn_file_actions_t *, const posix_spawnattr_t *,
             char *const *, char *const *);
DECLARE_NEXT(int, posix_spawnp, pid_t *, const char *, const posix_spawn_file_actions_t *, const posix_spawnattr_t *,
             char *const *, char *const *);

static int perform(const Execution *call, char *const *environment)
{
    switch (call->way) {
    case BY_EXECVE:
        return NEXT(execve)(call->path, call->arguments, environment);
    case BY_EXECVPE:
        return NEXT(execvpe)(call->path, call->arguments, environment);
    case BY_EXECVEAT:
        return NEXT(execveat)(call->directory, call->path, call->arguments, environment, call->flags);
    case BY_SPAWN:
        return NEXT(posix_spawn)(call->pid, call->path, call->actions, call->attributes, call->arguments, environment);
    default:
        return NEXT(posix_spawnp)(call->pid, call->path, call->actions, call->attributes, call->arguments, environment);
    }
}

static NOINLINE Obstacle examine(const Execution *call, bool quiet)
{
    char path[PROBED_PATH_BYTES];
    Writer writer = WRITER_OVER(path);
    if (call->way == BY_EXECVPE || call->way == BY_SPAWNP) {
        if (!program_find(call->path, environment_get(environ, "PATH"), path, sizeof path))
            return OBSTACLE_NONE;
    } else if (call->way == BY_EXECVEAT && call->directory != AT_FDCWD && call->path[0] != '/') {
        writer_format(&writer, "/proc/self/fd/%d%s%s", call->directory, call->path[0] ? "/" : "", call->path);
    } else {
        writer_text(&writer, call->path);
    }
    Obstacle obstacle = writer.overflowed ? OBSTACLE_NONE : program_obstacle(path);
    if (obstacle != OBSTACLE_NONE && !quiet)
        report_unchecked(path, obstacle);
    return obstacle;
}

/* What must change in the environment. Without a launcher, a program that drops LD_PRELOAD is taken at its word. */
static bool needs_change(char *const *environment, Obstacle obstacle, Preload *change)
{
    *change = (Preload){0};
    if (obstacle_repels_agent(obstacle))
        return true;
    *change = agent.preload;
    if (environment_get(environment, OPTIONS_VARIABLE))
        change->options = NULL;
    if (environment_get(environment, CHANNEL_VARIABLE))
        change->channel = NULL;
    return agent.preload.channel && (change->options || change->channel || !environment_preloads_agent(environment));
}

static int execute(Execution call)
{
    agent_prepare();
    if (!call.path)
        return perform(&call, call.environment);
    if (call.way < BY_SPAWN && !agent_in_borrowed_process() && !crash_report_if_handling() && checker)
        checker->before_exec();
    /* A reporter that is left on has nothing to say about programs that it cannot watch. */
    Preload change;
    bool quiet = !agent.preload.channel && (!checker || agent.options.production);
    bool changed = needs_change(call.environment, examine(&call, quiet), &change);
    char *storage[changed ? environment_size(call.environment, &change) / sizeof(char *) + 1 : 1];
    char *const *environment =
        changed ? environment_build(call.environment, &change, storage, sizeof storage) : call.environment;
    uint64_t mask = masks_make_real();
    int result = perform(&call, environment);
    masks_leave_agent(mask);
    return result;
}

REPLACE(int, execve, const char *path, char *const *arguments, char *const *environment)
{
    return execute((Execution){.way = BY_EXECVE, .path = path, .arguments = arguments, .environment = environment});
}

REPLACE(int, execvpe, const char *path, char *const *arguments, char *const *environment)
{
    return execute((Execution){.way = BY_EXECVPE, .path = path, .arguments = arguments, .environment = environment});
}

REPLACE(int, execveat, int folder, const char *path, char *const *arguments, char *const *environment, int flags)
{
    return execute((Execution){.way = BY_EXECVEAT,
                               .path = path,
                               .arguments = arguments,
                               .environment = environment,
                               .directory = folder,
                               .flags = flags});
}

EXPORT(int, fexecve, int fd, char *const *arguments, char *const *environment)
{
    if (fd >= 0 && arguments && environment)
        return replace_execveat(fd, "", arguments, environment, AT_EMPTY_PATH);
    errno = EINVAL;
    return -1;
}

EXPORT(int, execv, const char *path, char *const *arguments)
{
    return replace_execve(path, arguments, environ);
}

EXPORT(int, execvp, const char *path, char *const *arguments)
{
    return replace_execvpe(path, arguments, environ);
}

static int execute_list(Way way, const char *path, const char *first, va_list rest, bool with_environment)
{
    va_list counting;
    va_copy(counting, rest);
    size_t count = 0;
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    char *const *environment = with_environment ? va_arg(counting, char *const *) : environ;
    va_end(counting);

    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return execute((Execution){.way = way, .path = path, .arguments = arguments, .environment = environment});
}

#define REPLACE_EXEC_LIST(name, way, with_environment)                       \
    EXPORT(int, name, const char *path, const char *first, ...)              \
    {                                                                        \
        va_list rest;                                                        \
        va_start(rest, first);                                               \
        int result = execute_list(way, path, first, rest, with_environment); \
        va_end(rest);                                                        \
        return result;                                                       \
    }

REPLACE_EXEC_LIST(execl, BY_EXECVE, false)
REPLACE_EXEC_LIST(execle, BY_EXECVE, true)
REPLACE_EXEC_LIST(execlp, BY_EXECVPE, false)

#define REPLACE_SPAWN(name, way)                                                                        \
    REPLACE(int, name, pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,         \
            const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment)      \
    {                                                                                                   \
        return execute((Execution){way, path, arguments, environment, 0, 0, pid, actions, attributes}); \
    }

REPLACE_SPAWN(posix_spawn, BY_SPAWN)
REPLACE_SPAWN(posix_spawnp, BY_SPAWNP)

#define REPLACE_EXIT(name, ending)                                                                          \
    REPLACE(void, name, int status)                                                                         \
    {                                                                                                       \
        NEXT(name)(agent.prepared && !agent_in_borrowed_process() ? agent_finish(status, ending) : status); \
    }

REPLACE_EXIT(_exit, ENDING_AT_ONCE)
REPLACE_EXIT(_Exit, ENDING_AT_ONCE)
REPLACE_EXIT(quick_exit, ENDING_LATER)

/* Before the exit handlers, which may well not survive what the fault has left. */
REPLACE_BY_JUMP(exit, void)
{
    if (agent.prepared && !agent_in_borrowed_process())
        crash_report_if_handling();
    return next_address(&next_exit);
}
