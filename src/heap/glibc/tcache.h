/* The caches of free chunks that each thread keeps, since glibc 2.26. */
#pragma once

#include "heap/glibc/state.h"

enum { SMALLEST_TCACHE_CHUNK = 0x250, LARGEST_TCACHE_CHUNK = 0x320 };

/* A quick first test. */
static inline bool tcache_may_have_size(uint64_t chunk_size)
{
    return chunk_size >= SMALLEST_TCACHE_CHUNK && chunk_size <= LARGEST_TCACHE_CHUNK;
}

/* Gives the tcaches, and the chunks in them, their kinds. */
void tcaches_take(GlibcHeap *heap);
