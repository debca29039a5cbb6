/* Programs that are linked to a shared jemalloc or tcmalloc. The agent hides that library's malloc as it does glibc's,
 * but its other entry points must then give and take our blocks too. They are not exported, because programs probe for
 * them to learn which allocator they have; references to them are rebound instead. */
#pragma once

#include "agent/dynamic.h"

void other_allocators_take_over(void);

/* The library, or NULL. */
const LinkMap *other_allocator_module(void);

/* Our function for one of its entry points, or NULL. */
Substitute other_allocator_substitute;

/* For a pointer that is not ours: whether it may be that library's, from an entry point that we do not know. */
bool other_allocator_free(void *pointer);
bool other_allocator_size(void *pointer, size_t *size);
