#include "cli/debugger.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/system.h"
#include "launch/prepare.h"
#include "target/proc.h"
#include "target/spawn.h"

Error *debugger_find_script(char **path)
{
    return find_companion("inquest.py", "the commands for gdb", path);
}

Error *debugger_prepare(Debugger *debugger)
{
    char path[PATH_MAX];
    if (!program_find("gdb", getenv("PATH"), path, sizeof path))
        return error_create(0, "--gdb needs gdb, which is not on PATH; install it, or use --dump and look at the core "
                               "with 'inquest inspect'");
    *debugger = (Debugger){copy_text(path), NULL, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
    return debugger_find_script(&debugger->script);
}

void debugger_deinit(Debugger *debugger)
{
    if (debugger->program)
        system_close(&debugger->input);
    free(debugger->program);
    free(debugger->script);
}

/* The innermost frame that is the program's own, or else the innermost that has an address. */
static Address faulty_frame(const CallStack *stack)
{
    Address first = 0;
    VECTOR_EACH (frame, &stack->frames) {
        if (frame->address && !frame_is_system(frame))
            return frame->address;
        first = first ? first : frame->address;
    }
    return first;
}

/* A finding names a thread by the ID that it has in its own PID namespace. */
static int outer_thread(int pid, int inner)
{
    IdList ids = proc_threads(pid);
    int found = inner;
    VECTOR_EACH (tid, &ids)
        found = proc_inner_id(*tid) == inner ? *tid : found;
    free(ids.items);
    return found;
}

/* gdb gets a process group of its own, so that Ctrl-C at its prompt does not reach the program. Returns an errno. */
static int spawn(const Debugger *debugger, char *const *arguments, int terminal, pid_t *gdb)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | (terminal >= 0 ? POSIX_SPAWN_SETPGROUP : 0));
    if (terminal >= 0)
        posix_spawn_file_actions_addtcsetpgrp_np(&actions, terminal);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_adddup2(&actions,
                                         terminal >= 0        ? terminal
                                         : fd == STDIN_FILENO ? debugger->input
                                                              : STDERR_FILENO,
                                         fd);
    int code = posix_spawn(gdb, debugger->program, &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

/* Nothing of a target's making is on the command line, and a path never stands within one of gdb's commands. */
static Error *run_to_end(const Debugger *debugger, int pid, const Finding *finding, int terminal)
{
    const CallStack *stack = &finding->stacks[ROLE_ACCESS];
    AUTO_FREE char *process = format_text("%d", pid),
                   *greeting =
                       format_text("inquest-parked %d 0x%lx", outer_thread(pid, stack->tid), faulty_frame(stack));
    char *arguments[] = {"gdb", "-q", "-ix", debugger->script, "-p", process, "-ex", greeting, NULL};
    pid_t gdb;
    int code = spawn(debugger, arguments, terminal, &gdb), status = 0;
    if (code)
        return error_create(code, "cannot run %s", debugger->program);
    while (waitpid(gdb, &status, WUNTRACED) == gdb && WIFSTOPPED(status))
        kill(terminal >= 0 ? -gdb : gdb, SIGCONT); /* no shell knows of it, so nobody else would */
    return WIFSIGNALED(status) ? error_create(0, "gdb was ended by signal %d", WTERMSIG(status)) : NULL;
}

static bool is_in_foreground(int terminal, int pid)
{
    pid_t group = tcgetpgrp(terminal);
    return group == getpgrp() || group == getpgid(pid);
}

/* The program may have made the terminal raw. If it reads there between gdb's detaching and its exit, it is stopped. */
static Error *run_on_terminal(const Debugger *debugger, int pid, const Finding *finding, int terminal)
{
    if (!is_in_foreground(terminal, pid))
        obey_signal(SIGTTOU);
    if (!is_in_foreground(terminal, pid))
        return error_create(0, "gdb is not started, as the run is in the background");
    pid_t group = tcgetpgrp(terminal);
    struct termios before = {0};
    tcgetattr(terminal, &before);
    struct termios usual = before;
    usual.c_iflag |= ICRNL;
    usual.c_oflag |= OPOST | ONLCR;
    usual.c_lflag |= ICANON | ECHO | ISIG;
    tcsetattr(terminal, TCSADRAIN, &usual);
    Error *error = run_to_end(debugger, pid, finding, terminal);
    tcsetpgrp(terminal, group);
    tcsetattr(terminal, TCSADRAIN, &before);
    kill(-group, SIGCONT);
    return error;
}

Error *debugger_run(const Debugger *debugger, int pid, const Finding *finding)
{
    CLEANUP(system_close) int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    child_wait_hold();
    Error *error =
        terminal >= 0 ? run_on_terminal(debugger, pid, finding, terminal) : run_to_end(debugger, pid, finding, -1);
    child_wait_release();
    return error;
}
