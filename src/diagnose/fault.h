/* Explains the fault of a core or a held process, as `inquest run` would have. The subject must be still. Each function
 * fills the finding only if it returns true. */
#pragma once

#include <signal.h>

#include "heap/heap.h"

/* The error that the agent is reporting or has died of, or else the signal of a core. The heap, which may be NULL, adds
 * what it knows of damage. */
bool diagnose_fault(Subject *subject, Heap *heap, Finding *finding);

/* The same, where a debugger tells which signal the thread is taking. */
bool diagnose_signal(Subject *subject, Heap *heap, SubjectThread *thread, const siginfo_t *signal, Finding *finding);

/* What an access to this address would be, if it would be an error. The finding has no access stack. */
bool diagnose_address(Subject *subject, Address address, Finding *finding);
