/* What every part of the agent shares: the state of the process and of the calling thread. */
#pragma once

#include <signal.h>

#include "layout/directory.h"
#include "layout/environment.h"
#include "mark/roots.h"

typedef struct {
    Options options;
    Preload preload;     /* how this process was put under the agent, to be handed on at exec */
    const char *invoked; /* see Record */
    int pid;
    bool prepared;
    bool crashing; /* a crash is being reported */
    bool forked;   /* since the last exec */
} Agent;

/* A signal of a crash, as it arrived. */
typedef struct {
    int number; /* 0: none */
    int code;
    int detail;   /* the sender, or for SIGSYS the system call */
    bool handled; /* it has been passed to the program */
    bool open;    /* and the handler has not returned, though it may have jumped away */
    Address address;
    Address pc;
    Address sp;
    const ucontext_t *context; /* valid only while the thread is still within the handler */
} Fault;

struct Cache;

enum { MAX_LIFTED_PAGES = 8 };

typedef struct {
    struct Cache *cache; /* NULL while the thread is inside the allocator, which a signal handler may re-enter */
    struct Cache *own_cache;
    uint64_t *habits; /* in that one; see stacks/capture.h */
    uint32_t latest_stack;
    uint32_t number; /* in the table of threads; 0: unknown */
    uint32_t locks_held;
    bool registered;
    bool exited;         /* it has given up its cache, though it may still allocate */
    bool refuse_retry;   /* --fail-alloc has hit operator new, which the C++ runtime will try again before it throws */
    bool fork_took_none; /* it forked in a signal handler that had interrupted the agent */

    uint64_t pretend_blocked; /* the fault signals that the program believes to be blocked */
    uint64_t mask_witness;    /* the real mask when it last changed them */
    ThreadStacks stacks;
    stack_t pretend_stack;    /* the program's, if it is too small to be used */
    Fault fault;              /* the latest; a handler that jumps away leaves it here */
    uint64_t deferred;        /* the fault signals that the kernel would have blocked for that handler */
    void **escape;            /* from the step of a crash report that is being attempted */
    bool ignores_locks;       /* it is reporting a crash, and their holders are halted */
    int32_t sample_countdown; /* with --production */
    Address scanning; /* where a libc function that reads on until it finds something was started, during the call */

    /* With --keep-going: the guards lifted for one instruction, and the bad range of a call that has been reported. */
    Address lifted[MAX_LIFTED_PAGES];
    unsigned lifted_count;
    Address excused_start;
    Address excused_end;
} Self;

extern HIDDEN Agent agent;
extern HIDDEN Directory directory;
extern HIDDEN __thread Self self;

/* Sets up whatever an allocation needs. The loader may allocate before any constructor has run. */
void agent_prepare(void);

/* Whether this is a child of vfork or a raw clone. Its memory may be its parent's, so it must change no state. */
bool agent_in_borrowed_process(void);

typedef enum {
    ENDING_AT_ONCE,    /* _exit */
    ENDING_WITH_FLUSH, /* exit, once its handlers have run */
    ENDING_LATER,      /* quick_exit, whose handlers are still to run */
} Ending;

/* The last checks. Returns the status to exit with. Unless the end comes later, no more of libc's code may run. */
int agent_finish(int status, Ending ending);
