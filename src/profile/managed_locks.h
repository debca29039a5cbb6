/* Tells a .NET thread's waits apart. To the kernel and libc, nearly all of them are on a condition variable. */
#pragma once

#include "waits/managed.h"
#include "waits/wait.h"

/* Corrects `wait`, if the stack has managed frames. Gives the type of a lock's object, for the caller to free, or NULL.
 * `waits` may start as all zeros. */
char *refine_managed_wait(ManagedWaits *waits, const Scene *scene, const Unwound *stack, int inner_tid, Address sp,
                          Wait *wait);
