/* --production: the program's calls go past the agent, to libc and to its own allocator, except for a sample of blocks.
 */
#pragma once

#include "agent/heap/request.h"

/* The allocator that the program would have had. The first line of the cache has all that a call needs on its way
 * there. */
typedef struct {
    _Alignas(64) void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void (*free)(void *);
    uint64_t multiplier; /* for place_of */
    Address our_heap;
    Range loader;
    void *(*memalign)(size_t, size_t);
    size_t (*usable_size)(void *);
} UsualAllocator;

extern HIDDEN UsualAllocator usual_allocator;

void production_init(void);

/* Rebinds every module's references, and those that are still to be looked up. */
void production_start(void);

/* For a request that reaches the heap all the same. The loader's entries for modules must be the heap's, so that their
 * freeing is seen. */
bool production_declines(const Request *request);
void *production_forward(const Request *request);
