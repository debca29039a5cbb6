/* Lets a process run until it meets a breakpoint. Breakpoints are in its memory only from steering_arm to
 * steering_disarm; meanwhile the signals that would end us wait. */
#pragma once

#include "code/steer/breakpoints.h"
#include "code/steer/overlay.h"

/* Where we stop for reasons of our own. */
typedef enum { HOOK_LOADER, HOOK_THROW, HOOK_RUNTIME_READY } HookKind;

typedef struct {
    Address address;
    HookKind kind;
} Hook;

typedef struct {
    int tid; /* 0: none */
    Address pc;
    Address least_sp;
} Waypoint;

/* Set the first two members, and the rest to zero. */
typedef struct {
    Subject *subject;
    Interests interests; /* beside those that the breakpoints need */
    Breakpoints breakpoints;
    Waypoint goal;     /* one more place to stop at */
    bool awaits_start; /* it is to stop once its next program has its libraries */

    /* Of the latest EVENT_BREAKPOINT or EVENT_SIGNAL. */
    unsigned hit; /* the breakpoint's number, or 0 */
    char *thrown; /* the exception's type, or NULL */

    Overlay overlay;
    Breakpoint dispatcher; /* of .NET's exceptions; see throws.h */
    VECTOR(Hook) hooks;
    uint64_t hooks_generation;
    uint64_t incarnation;
    Waypoint passing; /* a thread that has had its turn at a breakpoint, and is still there */
    int late_parent;  /* a thread whose child of vfork shares the memory, so that nothing may be put there yet */
} Steering;

void steering_deinit(Steering *steering);

/* For both the subject must be held by us. What cannot be put in place is added to its notes. */
void steering_arm(Steering *steering);
void steering_disarm(Steering *steering);

/* The same two for a process that runs; it is stopped for a moment. Call the last even if it has ended. */
Error *steering_arm_running(Steering *steering, Tracer *tracer);
void steering_disarm_running(Steering *steering, Tracer *tracer);

/* Takes the breakpoints out without a stop, until it is next armed; or until the second of these. */
void steering_lift(Steering *steering);
void steering_put_back(Steering *steering);

/* As tracer_next, but without the events that it deals with itself. It may return EVENT_NONE early. EVENT_GONE also
 * comes when a signal is to end us; the tracer then does not say `gone`. */
Event steering_next(Steering *steering, Tracer *tracer, uint64_t timeout);
