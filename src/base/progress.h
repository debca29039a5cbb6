/* Lets long work be shown and cancelled, without its knowing by whom. */
#pragma once

#include "base/error.h"

/* Call it every few milliseconds. `what` is static, such as "walking the heap"; `total` is 0 if it is not known.
 * Returns false once the work is to be given up. */
bool progress_step(const char *what, uint64_t done, uint64_t total);

bool progress_is_cancelled(void);

/* The error that says so, or NULL. */
Error *progress_error(void);

/* The rest is for whoever watches. Cancelling is async-signal-safe. */
void progress_set_cancelled(bool cancelled);
void progress_set_watcher(void (*watcher)(const char *what, uint64_t done, uint64_t total));

/* The calling thread's steps are not shown, as another one's are. */
void progress_keep_quiet(void);
