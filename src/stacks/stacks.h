/* The stacks of all threads of a live process or a core. */
#pragma once

#include "model/threads.h"
#include "stacks/store.h"
#include "target/thread_x86_64.h"

/* With `force`, a thread is stopped even in a call that would show it. The report must be deinitialized even after an
 * error. */
Error *stacks_take(const Target *target, Symbolizer *symbolizer, bool force, ThreadReport *report);

/* For a thread of a core, or one that is stopped. Returns the stack's place in the store. */
size_t stack_of_still_thread(const Scene *scene, StackStore *store, const TargetThread *thread);

/* For the letter of /proc; NULL if it is not known. */
const char *thread_state_name(char letter);
