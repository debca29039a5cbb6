/* --max-heap, --max-request, --fail-alloc and --on-oom. */
#pragma once

#include "layout/incident.h"
#include "layout/stack.h"

void limits_init(void);

/* Whether every allocation must be put to limits_allow. */
bool limits_apply(void);

/* Counts an allocation, and says whether it may succeed. `replaced` is the size of the block that it takes over from.
 */
bool limits_allow(size_t size, size_t replaced, Family family);

/* For an allocation that has failed, for whatever reason. With --on-oom abort it does not return. */
COLD void limits_failed(size_t size, const Stack *stack);

/* The machine's memory, or the limit of this process's cgroup if that is lower. */
uint64_t memory_available(void);
