/* Stacks of this process, as a user sees them. */
#pragma once

#include "agent/stacks/walk.h"

/* The stack of an interrupted context, or of the caller. For the reporting thread only: there is one buffer. */
TraceView trace_of_thread(const ucontext_t *context);

/* The same for a stack of any depth: cycles are folded, and if it is still too long its middle is left out. */
TraceView trace_folded(const ucontext_t *context);

/* Enough to get past the wrappers that C++ puts around a lock. */
enum { TELLING_FRAMES = 6 };

/* A hash of the allocator's function and this many more frames that does not depend on load addresses. */
uint64_t trace_hash(const TraceView *trace, size_t frames);
