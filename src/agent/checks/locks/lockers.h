/* What each thread holds and waits for. A lock is listed from after it is taken until before it is let go. */
#pragma once

#include "agent/checks/locks/marks.h"

enum { MAX_HELD = 64 };

typedef struct Locker {
    _Alignas(64) uint32_t count;
    uint32_t unlisted;    /* held too, beyond MAX_HELD */
    bool is_busy;         /* so a signal handler's locks are not seen */
    Hold holds[MAX_HELD]; /* their `spare` is how often they have been taken again */
    int owners[MAX_HELD]; /* as lock_owner told then; after a fork that is no thread of ours */

    /* Under LOCK_CHECKS, or with `blocked`. */
    pthread_t thread; /* 0: an unused entry */
    uint32_t number;
    int tid;
    Hold wanted;
    pthread_t joined;         /* if `wanted` has no address */
    _Atomic uint32_t blocked; /* odd while it is; it counts each change */
    uint32_t reported;        /* that count, in a deadlock that has been reported */
    uint32_t seen;            /* that count, when a search came by */
    struct Locker *waiter;    /* the search came from there */
    struct Locker *next_found;
} Locker;

extern HIDDEN __thread Locker *own_locker;

/* NULL for a thread that cannot have one. */
Locker *locker_make(void);
void locker_end(void);
void lockers_after_fork(void);

/* Another thread may have unlocked it, or made it anew. */
bool locker_still_has(const Locker *locker, size_t index);

/* Finds a thread that holds a lock in this range. Other threads run meanwhile. */
bool lockers_find(Range range, Hold *hold, Actor *holder);

/* Around a wait for a lock, or with `wanted` lacking an address for the end of a thread. The first reports the deadlock
 * that the wait completes. */
void locker_block(Locker *locker, const Hold *wanted, pthread_t joined);
void locker_unblock(Locker *locker);
