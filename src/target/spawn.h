/* Runs a program as if this process were not in between: it gets our signal mask, terminal and descriptors, the signals
 * that are sent to us, and our shell's job control. */
#pragma once

#include <signal.h>

#include "base/error.h"

enum { STATUS_CANNOT_EXECUTE = 126, STATUS_NOT_FOUND = 127 };

typedef struct {
    pid_t pid;
    bool interrupted;   /* the terminal has sent SIGINT */
    bool asked_to_stop; /* a program may answer Ctrl-Z by sending itself SIGSTOP */
    const char *program;
    int gate; /* between child_prepare and child_start */
    bool is_beside_us;
} Child;

/* Call it while there is only one thread. It blocks every signal, which later threads inherit, and closes our copies of
 * the program's descriptors other than standard error. If the program cannot be executed, `*status` is as in env(1). */
Error *child_spawn(Child *child, char *const *arguments, char *const *environment, int *status);

/* The same in two steps, so that it can be traced from its first instruction. Once it is prepared, call child_wait
 * whatever happens; after child_cancel, or if we die, it ends without running the program. */
Error *child_prepare(Child *child, char *const *arguments, char *const *environment);
Error *child_start(Child *child, int *status);
void child_cancel(Child *child);

/* As child_prepare, for a program that we do not stand in for: our signals and descriptors stay as they are, and it
 * needs no child_wait. Without `has_input` it reads /dev/null. */
Error *child_prepare_beside(Child *child, char *const *arguments, bool has_input);

/* Passes on signals until the program ends, and reaps orphans, as a container's first process must. Returns the wait
 * status. */
int child_wait(Child *child);

/* A wait on any of our threads would take the stops of a tracee. Between these two, child_wait does not wait. */
void child_wait_hold(void);
void child_wait_release(void);

/* The parts of child_wait, for whoever waits in its place. The last is not for a traced child, and does not reap it. */
void child_take_signal(Child *child, const siginfo_t *info);
void child_follow_stop(const Child *child, int number);
bool child_has_ended(const Child *child);

/* Acts on a signal as a program without handlers would. A shell stops its script only if Ctrl-C really ends a command.
 */
void obey_signal(int number);
