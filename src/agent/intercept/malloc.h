/* What the C allocator's replacements share with those of other allocators' entry points. */
#pragma once

#include "agent/intercept/next.h"
#include "layout/stack.h"

/* realloc. `alignment` is 0 for the usual one, and applies only where there is a block already. */
void *reallocate(void *pointer, size_t size, size_t alignment, Stack *stack);
