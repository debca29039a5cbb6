/* Which lock is which. A lock is given a serial number, which is kept in a word of its own that glibc leaves zero. Any
 * way of making a new lock at that address wipes the word, even one that calls nothing, as std::mutex's does. */
#pragma once

#include <pthread.h>

#include "agent/peek_x86_64.h"
#include "agent/report.h"

typedef enum { HOLD_MUTEX, HOLD_READ, HOLD_WRITE } HoldMode;

/* A lock as some thread takes it. */
typedef struct {
    Address address;
    uint64_t mark; /* for a robust or process-shared lock, which cannot be marked, its address */
    StackId stack : STACK_ID_BITS;
    uint32_t mode : 2; /* HoldMode */
    uint32_t spare;    /* for whoever keeps it */
} Hold;

/* A mark is no pointer, and has bits of its lock's address, so that a copy of the lock does not share it. */
enum { MARK_TAG = 0x6b, MARK_TAG_SHIFT = 56, MARK_SERIAL_BITS = 38 };

ALWAYS_INLINE Address mark_place(Address lock, HoldMode mode)
{
    return lock + (mode == HOLD_MUTEX ? offsetof(pthread_mutex_t, __data.__list.__next)
                                      : offsetof(pthread_rwlock_t, __data.__pad2));
}

ALWAYS_INLINE bool is_mark(uint64_t word)
{
    return word >> MARK_TAG_SHIFT == MARK_TAG;
}

ALWAYS_INLINE uint64_t mark_prefix(Address lock)
{
    return ((uint64_t)MARK_TAG << MARK_TAG_SHIFT | lock * 0x9e3779b97f4a7c15U >> (64 - MARK_TAG_SHIFT)) >>
           MARK_SERIAL_BITS;
}

uint64_t mark_anew(Address lock, HoldMode mode);

/* For a lock that the thread has. */
ALWAYS_INLINE uint64_t mark_of(Address lock, HoldMode mode)
{
    uint64_t mark = __atomic_load_n((const uint64_t *)mark_place(lock, mode), __ATOMIC_RELAXED);
    return likely(mark >> MARK_SERIAL_BITS == mark_prefix(lock)) ? mark : mark_anew(lock, mode);
}

/* For a lock that is destroyed. */
void mark_wipe(Address lock, HoldMode mode);

/* These read memory that may be gone. */

/* Whether it has not been destroyed, freed or made anew. */
static inline bool hold_has_lock(const Hold *hold)
{
    return !is_mark(hold->mark) || peek(mark_place(hold->address, hold->mode)) == hold->mark;
}

/* The thread that has it; for readers -1; or 0. */
int lock_owner(Address lock, HoldMode mode);

bool mutex_is_robust(Address lock);

/* Whether a thread that locks it again waits for itself. */
bool mutex_is_plain(Address lock);

static inline bool holds_conflict(const Hold *a, const Hold *b)
{
    return a->address == b->address && (a->mode != HOLD_READ || b->mode != HOLD_READ);
}

/* "mutex 0x...", or "rwlock 0x... for reading". */
void hold_write(Record *record, Writer *text, const Hold *hold);

/* Adds where the block that holds it was allocated, if there is one. */
void lock_add_origin(Record *record, Address lock);
