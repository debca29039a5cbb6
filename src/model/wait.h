/* What a blocked thread waits for. */
#pragma once

#include "base/compiler.h"

typedef enum {
    WAIT_NONE, /* it is running */
    WAIT_MUTEX,
    WAIT_RWLOCK,
    WAIT_LIBC_LOCK,    /* one of libc's own, such as malloc's */
    WAIT_MONITOR,      /* of a .NET object */
    WAIT_MANAGED_LOCK, /* System.Threading.Lock */
    WAIT_FILE_LOCK,
    WAIT_CONDITION,
    WAIT_SEMAPHORE,
    WAIT_BARRIER,
    WAIT_TASK,  /* the result of a .NET task */
    WAIT_EVENT, /* a .NET WaitHandle or ManualResetEventSlim */
    WAIT_FUTEX, /* that the program has built something on */
    WAIT_JOIN,
    WAIT_INPUT, /* data, a connection, an event, a signal or a child */
    WAIT_SLEEP,
    WAIT_OUTPUT,
    WAIT_DISK, /* or anything else that cannot be interrupted */
    WAIT_STOPPED,
    WAIT_PROCESSOR, /* it has been woken, and is in the run queue */
    WAIT_OTHER,
    WAIT_KIND_COUNT,
} WaitKind;

/* For JSON and files, such as "rwlock"; it ends with NULL. */
extern const char *const wait_kind_names[];

/* For people, such as "condition variable". */
const char *wait_kind_phrase(WaitKind kind);

/* Whether it can be nothing but a lock. */
static inline bool wait_is_lock(WaitKind kind)
{
    return kind >= WAIT_MUTEX && kind <= WAIT_FILE_LOCK;
}

/* Whether it may serve as a lock, or else to wait for work. */
static inline bool wait_is_signal(WaitKind kind)
{
    return kind >= WAIT_CONDITION && kind <= WAIT_FUTEX;
}
