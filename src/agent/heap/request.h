/* The general way to allocate, for whatever the fast path does not cover. */
#pragma once

#include "agent/heap/block.h"
#include "agent/heap/cache.h"

typedef struct {
    size_t size;
    size_t capacity;  /* the size that the block may grow to in place, if that is larger */
    size_t replaced;  /* the size of the block that realloc will free afterwards */
    size_t alignment; /* 0 for the usual */
    uint64_t flags;   /* the family and flags of the slot's head */
    Stack *stack;
    bool zeroed;
    bool allowed; /* the limits have been asked */
} Request;

/* The head of a live slot, apart from what its placement adds. */
ALWAYS_INLINE uint64_t live_head(uint64_t flags, const Stack *stack)
{
    return SLOT_LIVE | flags | (uint64_t)stack->id << SLOT_STACK_SHIFT;
}

ALWAYS_INLINE uint64_t family_flags(Family family)
{
    return (uint64_t)family << SLOT_FAMILY_SHIFT;
}

void *heap_serve(Request request);

/* Looks up a pointer that is about to be freed or resized, and reports what is wrong with that. Returns whether it is
 * the start of a live block. */
bool heap_vet(void *pointer, Family family, size_t declared_size, const Stack *stack, Block *block);

/* Marks a vetted block as busy. False, after a report, if another thread has freed it meanwhile. */
bool heap_claim(Block *block, const Stack *stack);

/* Frees a claimed block. */
void heap_retire(Block *block, const Stack *stack);
