/* Takes the stack of one thread of a live process, stopping it only if it must and that cannot be noticed. */
#pragma once

#include "stacks/unwinder.h"
#include "target/calls.h"

/* Why a stack that could be whole is not. */
typedef enum { HINDRANCE_NONE, HINDRANCE_CALL, HINDRANCE_UNSTOPPABLE, HINDRANCE_REFUSED } Hindrance;

typedef struct {
    char name[THREAD_NAME_BYTES];
    char state; /* the letter of /proc */
    Call call;
    Hindrance hindrance;
    bool was_stopped;
} Probe;

typedef struct {
    const Target *target;
    const MappingList *mappings;
    Unwinder *unwinder;
    bool force;     /* stop a thread even in a call that would show it */
    Error *refusal; /* the first; the caller destroys it */
} Prober;

/* False if the thread has ended. */
bool probe_thread(Prober *prober, int tid, Probe *probe, Unwound *unwound);
