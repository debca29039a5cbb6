/* Who waits for what, and who holds it. Threads are named by their IDs. */
#pragma once

#include "base/memory.h"
#include "model/wait.h"

typedef enum {
    HOLDER_UNKNOWN,
    HOLDER_THREAD,
    HOLDER_READERS,
    HOLDER_GONE,    /* a thread that has ended; `holder` is the ID that it had */
    HOLDER_PROCESS, /* `holder` is a process, or a thread of another one */
} HolderKind;

/* For JSON. */
extern const char *const holder_names[];

/* A lock, or a thread that is being joined. */
typedef struct {
    WaitKind kind;
    Address address; /* or 0 */
    char *name;      /* its variable or file, or NULL */
    HolderKind holder_kind;
    int holder;
    VECTOR(int) waiters;
    bool is_refused; /* a priority-inheriting mutex that libc has given up asking for; its address is not known */
    bool is_managed; /* the address is that of a .NET object, and the name its type */
} Lock;

typedef VECTOR(Lock) LockList;

/* "mutex cache_lock", "mutex at 0x4040", "the end of thread 7", "monitor of Shop.Order at 0x7f08".
 * The caller frees it. */
char *lock_title(const Lock *lock);

Lock lock_copy(const Lock *lock);
void locks_deinit(LockList *locks);
