/* A target under examination, live or in a core: its modules and threads, as of one moment. */
#pragma once

#include "stacks/store.h"
#include "target/stop.h"

typedef struct {
    TargetThread thread; /* in a core that a probe has made, or under another debugger, only some registers are known */
    int inner_tid;       /* its ID in the target's own PID namespace */
    char name[THREAD_NAME_BYTES];
    char state;   /* the letter of /proc from before any stop of ours, or 0 in a core */
    size_t stack; /* see subject_stack */
    bool is_unwound;
} SubjectThread;

typedef struct {
    Target *target;
    Symbolizer *symbolizer;
    Scene scene;
    VECTOR(SubjectThread) threads; /* the main one first, and the rest by ID */
    TextList notes;                /* what is missing or uncertain; whoever reports takes them out */
    uint64_t moment;               /* differs whenever the process may have run; what was learnt holds until then */
    bool is_still;                 /* a core, or a process that is held */
    bool is_pinned;                /* it stays held until the outermost subject_hold returns */
    size_t keepers;                /* while there are any, subject_release does nothing */
    Stop *stop;                    /* while we hold a process; then this thread may use ptrace */
    uint64_t pause;                /* the nanoseconds that the last hold took */
    bool follows_exec;
    uint64_t incarnation; /* differs whenever its program or process has been replaced */
    StackStore store;
} Subject;

/* Takes over the target. It must not move afterwards, and must be deinitialized even after an error. */
Error *subject_init(Subject *subject, Target *target, Symbolizer *symbolizer);
void subject_deinit(Subject *subject);

typedef Error *SubjectWork(Subject *subject, void *context);

/* Calls `work`, perhaps on another thread, while the subject is still and its scene and threads are up to date. A
 * process that a debugger holds counts as still. Calls may be nested. */
Error *subject_hold(Subject *subject, SubjectWork *work, void *context);

/* The same, from within the event loop. */
Error *subject_hold_within(Subject *subject, Tracer *tracer, SubjectWork *work, void *context);

/* Lets the process go before the work has returned, unless it is pinned. The scene, the threads and the moment stay as
 * they were; its memory does not. */
void subject_release(Subject *subject);

/* Lets a pinned process run while the tracer of `stop` follows it, and pins it again. */
Stop *subject_let_run(Subject *subject);
Error *subject_pin_again(Subject *subject, Stop *stop);

/* Turns to another process, or to the new program of its own. */
Error *subject_reopen(Subject *subject, int pid);

/* Brings the scene up to date, without a stop. */
Error *subject_refresh(Subject *subject);

/* The same, and the threads and their stacks too, as `inquest stacks` would. */
Error *subject_survey(Subject *subject);

/* Its .NET runtime, ready for questions about this moment. The error says why there is none. */
Error *subject_runtime(Subject *subject, Runtime **found);

/* Moves the runtime's notes to the subject's. */
void subject_gather_notes(Subject *subject);

/* NULL if there is none. */
SubjectThread *subject_thread(const Subject *subject, int tid);
SubjectThread *subject_inner_thread(const Subject *subject, int inner_tid);

/* The first call for a thread must be made while the subject is still, or after a survey. The raw stack holds until
 * the next call; the named one is the caller's. */
const Unwound *subject_stack(Subject *subject, SubjectThread *thread);
CallStack subject_named_stack(Subject *subject, SubjectThread *thread);

/* Where the thread's stack is in use: from its stack pointer, less the red zone, to the stack's top. */
Range subject_live_stack(const Subject *subject, const SubjectThread *thread);

/* What it takes to find the variables of a frame. */
typedef struct {
    Registers registers; /* those that are known there; the stack pointer and pc always are */
    Address top;         /* the stack pointer from before the call, DWARF's CFA; 0 if it is not known */
    bool exact;          /* the pc is the instruction itself, and no return address */
    size_t inline_depth; /* 0 for the innermost of the frames that share this pc */
} FrameState;

/* In step with the frames of subject_named_stack. The subject must be still. The caller frees the items. */
typedef VECTOR(FrameState) FrameStates;
FrameStates subject_frame_states(Subject *subject, SubjectThread *thread);
