/* Runs a program as if this process were not in between: it gets our signal mask, terminal and descriptors, the signals
 * that are sent to us, and our shell's job control. */
#pragma once

#include <signal.h>

#include "base/error.h"

enum { STATUS_CANNOT_EXECUTE = 126, STATUS_NOT_FOUND = 127 };

typedef struct {
    pid_t pid;
    bool interrupted; /* the terminal has sent SIGINT */
} Child;

/* Call it while there is only one thread. It blocks every signal, which later threads inherit, and closes our copies of
 * the program's descriptors other than standard error. If the program cannot be executed, `*status` is as in env(1). */
Error *child_spawn(Child *child, char *const *arguments, char *const *environment, int *status);

/* Passes on signals until the program ends, and reaps orphans, as a container's first process must. Returns the wait
 * status. */
int child_wait(Child *child);

/* Acts on a signal as a program without handlers would. A shell stops its script only if Ctrl-C really ends a command.
 */
void obey_signal(int number);
