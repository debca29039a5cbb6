#include "base/progress.h"

static _Atomic bool is_cancelled;
static __thread bool is_quiet;
static void (*watch)(const char *what, uint64_t done, uint64_t total);

bool progress_step(const char *what, uint64_t done, uint64_t total)
{
    if (watch && !is_quiet)
        watch(what, done, total);
    return !is_cancelled;
}

bool progress_is_cancelled(void)
{
    return is_cancelled;
}

Error *progress_error(void)
{
    return is_cancelled ? error_create(0, "cancelled") : NULL;
}

void progress_set_cancelled(bool cancelled)
{
    is_cancelled = cancelled;
}

void progress_set_watcher(void (*watcher)(const char *what, uint64_t done, uint64_t total))
{
    watch = watcher;
}

void progress_keep_quiet(void)
{
    is_quiet = true;
}
