#include "model/locks.h"

#include <stdlib.h>

const char *const holder_names[] = {"unknown", "thread", "readers", "gone", "process"};

char *lock_title(const Lock *lock)
{
    const char *kind = wait_kind_phrase(lock->kind);
    if (lock->is_managed)
        return format_text("%s%s at 0x%lx",
                           lock->kind == WAIT_MONITOR     ? "monitor of "
                           : lock->kind == WAIT_CONDITION ? "pulse of "
                                                          : "",
                           lock->name, lock->address);
    return lock->kind == WAIT_JOIN
               ? lock->holder ? format_text("the end of thread %d", lock->holder) : copy_text("the end of a thread")
           : lock->name    ? format_text("%s %s%s", kind, lock->kind == WAIT_FILE_LOCK ? "on " : "", lock->name)
           : lock->address ? format_text("%s at 0x%lx", kind, lock->address)
                           : copy_text(kind);
}

Lock lock_copy(const Lock *lock)
{
    Lock copy = *lock;
    copy.name = copy_text(lock->name);
    copy.waiters = (__typeof__(copy.waiters)){0};
    VECTOR_EACH (tid, &lock->waiters)
        *VECTOR_ADD(&copy.waiters) = *tid;
    return copy;
}

void locks_deinit(LockList *locks)
{
    VECTOR_EACH (lock, locks) {
        free(lock->name);
        free(lock->waiters.items);
    }
    free(locks->items);
}
