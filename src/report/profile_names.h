/* What frames and waits are called where each gets one line: in a flame graph, or as a label. */
#pragma once

#include "model/profile.h"

/* Stands for the callers of a stack that does not reach its thread's first function. */
#define UNKNOWN_ROOT "[unknown]"

static inline bool stack_is_rootless(const CallStack *stack)
{
    return stack->end != STACK_WHOLE || stack->frames.count == 0;
}

/* Its function, or else its place in its module, or else its address. The caller frees it. */
char *frame_label(const Frame *frame);

/* Such as "mutex cache_lock" or "fsync on /data/log"; NULL for a running thread. The caller frees it. */
char *situation_label(const Situation *situation);
