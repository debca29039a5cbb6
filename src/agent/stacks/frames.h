/* The frames of a stack as a user sees them. A replaced function is one frame under its own name, which also stands
 * for the frames of libc beneath it, and the agent's other frames do not show. */
#pragma once

#include "agent/stacks/walk.h"
#include "layout/stack.h"

typedef struct {
    const char *function; /* the allocator's function, if one comes before the frames */
    const Address *pcs;
    const ModuleId *modules;
    size_t depth;
    StackEnd end;
} TraceView;

typedef struct {
    const char *function;
    Address pc; /* may carry PC_EXACT */
    ModuleId module;
} VisibleFrame;

typedef struct {
    const TraceView *trace;
    size_t position;
    bool started;
} FrameReader;

TraceView trace_view_of(const Stack *stack);

/* The stack of an interrupted context, or of the caller. For the reporting thread only: there is one buffer. */
TraceView trace_of_thread(const ucontext_t *context);

bool frames_next(FrameReader *reader, VisibleFrame *frame);

/* A hash of the allocator's function and this many more frames that does not depend on load addresses. */
uint64_t trace_hash(const TraceView *trace, size_t frames);
