/* The agent's locks. They live in one array, in the order in which they may nest, so that fork can take them all. */
#pragma once

#include "layout/heap.h"

enum { PAGED_CLASSES = 32, ALL_CLASSES = PACKED_CLASSES + PAGED_CLASSES };

typedef enum {
    LOCK_CHECKS,
    LOCK_QUARANTINE,
    LOCK_FIRST_CLASS,
    LOCK_ZONES = LOCK_FIRST_CLASS + ALL_CLASSES,
    LOCK_CACHES,
    LOCK_RANGES,
    LOCK_SITES,
    LOCK_DEPOT,
    LOCK_MODULES,
    LOCK_THREADS,
    LOCK_COUNT,
} LockId;

/* Holds a lock until the end of the scope. */
#define HOLD_LOCK(id) CLEANUP(lock_release_indirect) __attribute__((unused)) const LockId held_lock = lock_acquire(id)

/* A thread that finds self.locks_held set on entering the agent has interrupted itself, and must take no lock. */
LockId lock_acquire(LockId id);
void lock_release(LockId id);

static inline void lock_release_indirect(const LockId *id)
{
    lock_release(*id);
}

void locks_acquire_all(void);
void locks_release_all(void);
