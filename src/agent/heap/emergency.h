/* Unchecked memory for a signal handler that allocates while its thread holds one of the agent's locks. POSIX forbids
 * that, but programs do it and mostly get away with it. The memory is never reused. */
#pragma once

#include "base/compiler.h"

/* Zero-filled. NULL when the reserve is spent. */
void *emergency_allocate(size_t size, size_t alignment);

/* Whether the pointer is such a block, and its size. */
bool emergency_owns(const void *pointer, size_t *size);
