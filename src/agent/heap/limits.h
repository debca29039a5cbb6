/* --max-heap, --max-request, --fail-alloc and --on-oom. */
#pragma once

#include "agent/heap/request.h"

void limits_init(void);

/* Whether every allocation must be put to limits_allow. */
bool limits_apply(void);

/* Counts an allocation, and says whether it may succeed. If a refusal must end the process, it does not return. */
bool limits_allow(const Request *request);

/* For an allocation that has failed, for whatever reason. With --on-oom abort it does not return. */
COLD void limits_failed(size_t size, const Stack *stack);
