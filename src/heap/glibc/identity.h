/* Which allocator a target uses, and which version of glibc it has. */
#pragma once

#include "heap/glibc/state.h"

/* Sets the module, its version and the main arena, or leaves the module NULL if the target has no glibc. Fails, naming
 * the allocator, if malloc is another's. */
Error *identity_establish(GlibcHeap *heap);
