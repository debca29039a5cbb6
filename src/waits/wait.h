/* Tells what a blocked thread waits for, from its system call and the functions of libc that made it. */
#pragma once

#include "model/wait.h"
#include "stacks/scene.h"
#include "target/calls.h"

typedef struct {
    WaitKind kind;
    Call call;        /* as it was first made, if the kernel has restarted it */
    Address address;  /* of a lock; of anything else built on a futex, its 8 aligned bytes that the kernel waits on */
    Address owner_at; /* where a lock keeps the ID of its holder, or 0 */
    bool is_refused;  /* see Lock */
    int awaited;      /* the thread that is being joined, by its ID in the target's PID namespace */
} Wait;

/* `state` is the letter of /proc, or 0 if it is not known. */
Wait wait_identify(const Scene *scene, char state, const Call *call, const Unwound *stack);

/* The variable that it waits on, or NULL. The caller frees it. */
char *wait_variable(const Scene *scene, const Wait *wait);

/* The holder, from the 32 bits at `owner_at`, by its ID in the target's PID namespace. 0: none, or readers. */
int wait_holder(uint32_t word);

bool wait_has_timeout(const Wait *wait);

/* From the first 32 bits of an rwlock. */
bool rwlock_is_read(uint32_t word);

/* The kind of wait that a function of libc makes, or WAIT_NONE. */
WaitKind wait_kind_of_function(const char *name);
