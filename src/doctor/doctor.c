#include "doctor/doctor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "doctor/trial.h"

enum { PATIENCE_SECONDS = 60 };

static const struct {
    const char *name;
    Trial *trial;
} trials[] = {
    {"agent", try_agent},     {"guard regions", try_guard_regions}, {"ptrace", try_ptrace}, {"core pattern", try_cores},
    {"symbols", try_symbols}, {"debuginfod", try_debuginfod},       {".NET", try_dotnet},   {"Graphviz", try_graphviz},
    {"gdb", try_gdb},
};

/* Shared with the trial. */
static struct Outcome {
    char result[2 * KIB];
    char cure[KIB];
} * outcome;

static int bystander;

void works(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(outcome->result, sizeof outcome->result, format, arguments);
    va_end(arguments);
    _exit(EXIT_SUCCESS);
}

void lacks(const char *cure, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(outcome->result, sizeof outcome->result, format, arguments);
    va_end(arguments);
    snprintf(outcome->cure, sizeof outcome->cure, "%s", cure);
    _exit(EXIT_SUCCESS);
}

int trial_bystander(void)
{
    return bystander;
}

static int start_child(void)
{
    int parent = getpid(), child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(EXIT_FAILURE);
    return child;
}

static Ability attempt(const char *name, Trial *trial)
{
    memset(outcome, 0, sizeof *outcome);
    int child = start_child(), status = 0;
    if (child == 0) {
        int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            dup2(nothing, fd);
        alarm(PATIENCE_SECONDS);
        trial();
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return (Ability){name, format_text("it could not be tried: %s", strerror(errno)),
                         copy_text("raise the limit on processes")};
    if (!*outcome->result)
        return (Ability){name,
                         format_text("the trial was ended: %s",
                                     WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it gave no answer"),
                         copy_text("see whether a seccomp filter or a security module forbids it")};
    return (Ability){name, copy_text(outcome->result), *outcome->cure ? copy_text(outcome->cure) : NULL};
}

AbilityList doctor_examine(void)
{
    outcome = mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        abort();
    signal(SIGCHLD, SIG_DFL);
    bystander = start_child();
    while (bystander == 0)
        pause();
    AbilityList abilities = {0};
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        *VECTOR_ADD(&abilities) = attempt(trials[i].name, trials[i].trial);
    if (bystander > 0 && kill(bystander, SIGKILL) == 0)
        waitpid(bystander, NULL, 0);
    munmap(outcome, sizeof *outcome);
    return abilities;
}
