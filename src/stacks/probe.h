/* Takes the stacks of a live process's threads, once or again and again. A thread is stopped only if its stack needs
 * that, and the program cannot tell. One that has not run since the last probe costs a single read. */
#pragma once

#include "stacks/copy.h"
#include "stacks/store.h"
#include "stacks/transfers.h"
#include "target/thread_x86_64.h"

/* From so many threads on, it pays to use more than one of our own. */
enum { MAX_WITNESSED = 16, MANY_THREADS = 200 };

/* Why a stack that could be whole is not. */
typedef enum {
    HINDRANCE_NONE,
    HINDRANCE_CALL,
    HINDRANCE_TRANSFER,
    HINDRANCE_STARVED,
    HINDRANCE_UNSTOPPABLE,
    HINDRANCE_REFUSED
} Hindrance;

/* One thread, as of the last probe. */
typedef struct {
    Task task;
    char name[THREAD_NAME_BYTES];
    char state;          /* the letter of /proc */
    TargetThread thread; /* the registers that are known, and its call */
    size_t stack;        /* a place in the store */
    Hindrance hindrance;
    bool is_fresh;    /* it has been read in this probe; or else all is as in the one before */
    bool wants_stop;  /* it is left for prober_look_stopped */
    bool was_stopped; /* in this probe */
    bool was_queued;  /* woken from a wait, it needed a turn on a processor even to stop */
    Schedule used;    /* since the probe before, less our own doing; zeros in its first */
    uint32_t witnessed[MAX_WITNESSED];
    StackCopy copy;    /* empty unless the prober keeps them */
    uint64_t notes[2]; /* for the caller; zeros at first */

    Schedule schedule;
    bool is_still;  /* it was blocked when `schedule` was read */
    bool is_copied; /* and its stack is yet to be walked */
    Habits habits;
} Sighting;

typedef struct {
    Scene *scene;
    StackStore *store;
    bool force;        /* stop a thread even where the program could tell */
    bool repeats;      /* keep the threads' files open */
    bool keeps_copies; /* of the stacks */
    TextList *notes;   /* gets what stood in the way */

    /* If set, it is called with `context` once the first few of many threads have been read. */
    void (*early)(void *context);
    void *context;

    /* Start the rest from zeros. */
    VECTOR(Sighting) threads; /* in the order of /proc */
    int folder;
    uint64_t probes;
    uint64_t size;      /* of the address space, when the mappings were read */
    uint64_t refreshed; /* that time */
    Unwound unwound;
} Prober;

/* The first half of a probe: reads all that can be had without a stop. False if the process has no threads left. */
bool prober_look_quietly(Prober *prober);

/* The second half. While each thread stands still, the 32 bits at each of `words` are read into its `witnessed`. */
void prober_look_stopped(Prober *prober, const Address *words, size_t count);

/* Whether it has been blocked ever since its stack was taken. */
bool sighting_holds(Sighting *sighting);

/* Makes the next probe read every thread again, as it must after the store has been replaced. */
void prober_forget(Prober *prober);

void prober_deinit(Prober *prober);
