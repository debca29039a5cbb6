#include "target/spawn.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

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

Error *child_spawn(Child *child, char *const *arguments, char *const *environment, int *status)
{
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return error_create(errno, "cannot make a pipe");
    sigset_t all, inherited_mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited_mask);
    sighandler_t inherited_action = signal(SIGCHLD, SIG_DFL); /* if it were ignored, the status would be lost */

    *child = (Child){.pid = fork()};
    int code = child->pid < 0 ? errno : 0;
    if (child->pid == 0) {
        signal(SIGCHLD, inherited_action);
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
        execvpe(arguments[0], arguments, environment);
        code = errno;
        _exit(write(failure[1], &code, sizeof code) < 0 ? EXIT_FAILURE : STATUS_NOT_FOUND);
    }
    close(failure[1]);
    if (child->pid > 0 && read(failure[0], &code, sizeof code) == sizeof code) {
        waitpid(child->pid, NULL, 0);
        *status = code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
    }
    close(failure[0]);
    if (code)
        return error_create(code, "cannot run %s", arguments[0]);
    release_inherited_descriptors();
    return NULL;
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

int child_wait(Child *child)
{
    sigset_t all;
    sigfillset(&all);
    bool asked_to_stop = false; /* a program may answer Ctrl-Z by sending itself SIGSTOP */
    for (;;) {
        siginfo_t info;
        int number = sigwaitinfo(&all, &info), status;
        asked_to_stop = is_job_control_stop(number) || (asked_to_stop && number != SIGCONT);
        child->interrupted |= number == SIGINT && info.si_code == SI_KERNEL;
        if (number > 0 && number != SIGCHLD)
            pass_on(child, &info);
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
            if (pid == child->pid && !WIFSTOPPED(status))
                return status;
            if (pid == child->pid &&
                (is_job_control_stop(WSTOPSIG(status)) || asked_to_stop || has_taken_terminal(child)))
                obey_signal(WSTOPSIG(status));
        }
    }
}
