/* The facts of a crash, as the crash reporter would gather them, but from outside. The subject must be still. */
#pragma once

#include <signal.h>

#include "stacks/subject.h"

/* It must not move, as `crash` points into it and into the subject. */
typedef struct {
    Incident incident;
    CrashFacts crash;
    char permissions[sizeof "rw-p"];
    char message[KIB];
} SignalFacts;

/* Whether the signal ends a process with a core, and is none of a debugger's own. */
bool signal_is_crash(const Subject *subject, const SubjectThread *thread, const siginfo_t *signal);

void signal_facts_gather(SignalFacts *facts, Subject *subject, SubjectThread *thread, const siginfo_t *signal);

/* Those of a read of this address. Returns whether it would fault, as far as the mappings tell. */
bool signal_facts_suppose(SignalFacts *facts, const Subject *subject, Address address);
