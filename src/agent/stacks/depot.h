/* Stores each distinct stack once. Finding one takes no lock. */
#pragma once

#include "agent/stacks/walk.h"
#include "layout/stack.h"

extern HIDDEN char *depot_base;

void depot_init(void);
void depot_limit(size_t bytes);

ALWAYS_INLINE Stack *depot_get(StackId id)
{
    return (Stack *)(depot_base + (size_t)id * STACK_UNIT);
}

/* How many stacks there are, with stack 0. */
size_t depot_count(void);

/* Stack 0 if there is no room. May rewrite the trace's rules. */
Stack *depot_intern(Api api, Trace *trace);
