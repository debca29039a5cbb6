#include "target/spawn.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_rwlock_t waiting = PTHREAD_RWLOCK_INITIALIZER;

/* Whoever is at the other end of a pipe must see it close when the program closes it. Our own are close-on-exec. */
static void release_inherited_descriptors(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null >= 0) {
        dup3(null, STDIN_FILENO, O_CLOEXEC);
        dup3(null, STDOUT_FILENO, O_CLOEXEC);
        close(null);
    }
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            close(fd);
    }
    closedir(folder);
}

/* What the program starts with, where that differs from what we have. */
typedef struct {
    sigset_t mask;
    int number; /* of a signal */
    sighandler_t action;
    bool has_input;
} Heritage;

/* The gate carries the word to start one way, and the errno of a failure the other. */
static Error *fork_at_gate(Child *child, char *const *arguments, char *const *environment, const Heritage *heritage)
{
    int gate[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0)
        return error_create(errno, "cannot make a pair of sockets");
    *child = (Child){.pid = fork(), .program = arguments[0], .gate = gate[0]};
    int code = child->pid < 0 ? errno : 0;
    if (child->pid == 0) {
        close(gate[0]);
        if (read(gate[1], &code, 1) != 1)
            _exit(EXIT_FAILURE);
        if (!heritage->has_input)
            dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        signal(heritage->number, heritage->action);
        sigprocmask(SIG_SETMASK, &heritage->mask, NULL);
        execvpe(arguments[0], arguments, environment);
        code = errno;
        _exit(write(gate[1], &code, sizeof code) < 0 ? EXIT_FAILURE : STATUS_NOT_FOUND);
    }
    close(gate[1]);
    if (code)
        child_cancel(child);
    return code ? error_create(code, "cannot run %s", arguments[0]) : NULL;
}

Error *child_prepare(Child *child, char *const *arguments, char *const *environment)
{
    sigset_t all;
    sigfillset(&all);
    Heritage heritage = {.number = SIGCHLD, .has_input = true};
    sigprocmask(SIG_SETMASK, &all, &heritage.mask);
    heritage.action = signal(SIGCHLD, SIG_DFL); /* if it were ignored, the status would be lost */
    return fork_at_gate(child, arguments, environment, &heritage);
}

Error *child_prepare_beside(Child *child, char *const *arguments, bool has_input)
{
    Error *error = fork_at_gate(child, arguments, environ,
                                &(Heritage){.number = SIGPIPE, .action = SIG_DFL, .has_input = has_input});
    child->is_beside_us = true;
    return error;
}

void child_cancel(Child *child)
{
    if (child->gate >= 0)
        close(child->gate);
    child->gate = -1;
}

Error *child_start(Child *child, int *status)
{
    int code = 0;
    bool failed = send(child->gate, "", 1, MSG_NOSIGNAL) == 1 && read(child->gate, &code, sizeof code) == sizeof code;
    child_cancel(child);
    if (failed) {
        *status = code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
        return error_create(code, "cannot run %s", child->program);
    }
    if (!child->is_beside_us)
        release_inherited_descriptors();
    return NULL;
}

Error *child_spawn(Child *child, char *const *arguments, char *const *environment, int *status)
{
    Error *error = child_prepare(child, arguments, environment);
    if (!error && (error = child_start(child, status)))
        waitpid(child->pid, NULL, 0);
    return error;
}

static bool is_job_control_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* If it stops there, nobody reads the terminal until our shell learns of it. */
static bool has_taken_terminal(const Child *child)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (terminal < 0)
        return false;
    pid_t foreground = tcgetpgrp(terminal);
    close(terminal);
    return foreground != getpgrp() && foreground == getpgid(child->pid);
}

void obey_signal(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

/* The terminal signals the whole process group, so the program has its own copy; only a hangup goes to the session's
 * leader alone. So does the program, of what it sends to its group. */
static void pass_on(const Child *child, const siginfo_t *info)
{
    if (info->si_code > 0 ? !(info->si_signo == SIGHUP && getsid(0) == getpid()) && info->si_signo != SIGALRM
                          : info->si_pid == child->pid || info->si_pid == getpid())
        return;
    if (info->si_code == SI_QUEUE)
        sigqueue(child->pid, info->si_signo, info->si_value);
    else
        kill(child->pid, info->si_signo);
}

/* Only a container's first process gets orphans. */
static void reap_orphans(const Child *child)
{
    for (siginfo_t info = {0}; getpid() == 1 && waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
                               info.si_pid != 0 && info.si_pid != child->pid && info.si_code != CLD_TRAPPED;
         info.si_pid = 0)
        waitpid(info.si_pid, NULL, WNOHANG);
}

void child_take_signal(Child *child, const siginfo_t *info)
{
    child->asked_to_stop = is_job_control_stop(info->si_signo) || (child->asked_to_stop && info->si_signo != SIGCONT);
    child->interrupted |= info->si_signo == SIGINT && info->si_code == SI_KERNEL;
    if (info->si_signo == SIGCHLD)
        reap_orphans(child);
    else
        pass_on(child, info);
}

void child_follow_stop(const Child *child, int number)
{
    if (is_job_control_stop(number) || child->asked_to_stop || has_taken_terminal(child))
        obey_signal(number);
}

bool child_has_ended(const Child *child)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)child->pid, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid != 0)
        child_follow_stop(child, info.si_status);
    info.si_pid = 0;
    return waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void child_wait_hold(void)
{
    pthread_rwlock_rdlock(&waiting);
}

void child_wait_release(void)
{
    pthread_rwlock_unlock(&waiting);
}

static bool reap(const Child *child, int *status)
{
    pthread_rwlock_wrlock(&waiting);
    pid_t pid;
    while ((pid = waitpid(-1, status, WNOHANG | WUNTRACED)) > 0 && (pid != child->pid || WIFSTOPPED(*status)))
        if (pid == child->pid)
            child_follow_stop(child, WSTOPSIG(*status));
    pthread_rwlock_unlock(&waiting);
    return pid > 0;
}

int child_wait(Child *child)
{
    sigset_t all;
    sigfillset(&all);
    siginfo_t info;
    int status;
    while (!reap(child, &status))
        if (sigwaitinfo(&all, &info) > 0 && info.si_signo != SIGCHLD)
            child_take_signal(child, &info);
    while (sigtimedwait(&all, &info, &(struct timespec){0}) > 0) /* Ctrl-C may have ended it before we looked */
        child->interrupted |= info.si_signo == SIGINT && info.si_code == SI_KERNEL;
    return status;
}
