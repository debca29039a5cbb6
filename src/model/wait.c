#include "model/wait.h"

#include <assert.h>

const char *const wait_kind_names[] = {"none",      "mutex",     "rwlock",    "libc-lock", "monitor", "lock",
                                       "file-lock", "condition", "semaphore", "barrier",   "task",    "event",
                                       "futex",     "join",      "input",     "sleep",     "output",  "disk",
                                       "stopped",   "processor", "other",     NULL};
static_assert(COUNT_OF(wait_kind_names) == WAIT_KIND_COUNT + 1, "one name for each kind");

const char *wait_kind_phrase(WaitKind kind)
{
    static const char *const phrases[WAIT_KIND_COUNT] = {
        [WAIT_LIBC_LOCK] = "libc's lock", [WAIT_FILE_LOCK] = "file lock", [WAIT_CONDITION] = "condition variable"};
    return phrases[kind] ? phrases[kind] : wait_kind_names[kind];
}
