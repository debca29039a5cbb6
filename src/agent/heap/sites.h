/* Sites, and the budget that decides which blocks get guard pages.
 *
 * Under --guard=auto the first blocks of a process are all paged. After that, the first block of every site is, and its
 * next few while a purse lasts. Every few thousand allocations earn one more block: for that purse if it has been drawn
 * on, and otherwise in turn for large blocks and for whichever block is being allocated. Only counts decide, so a
 * rerun repeats itself. */
#pragma once

#include "layout/stack.h"

enum { LARGE_BLOCK = 4 * KIB };

typedef enum { CHOICE_PACKED, CHOICE_PAGED, CHOICE_FOCUSED } Choice;

/* A thread's way to the next earned block. */
typedef struct {
    int32_t countdown;
    int32_t counted_to; /* the countdown when the launcher was last told */
    uint32_t random;
} Sampler;

void sites_init(void);

/* Each Stack.site is below this. */
size_t sites_count(void);

/* 0 for a stack that is not known. */
uint32_t site_id_of(const Stack *stack);

/* Counts an allocation and chooses its placement. The answer is "packed" without asking if the stack is settled, the
 * size is below LARGE_BLOCK and the countdown has not run out. */
Choice sites_choose(Stack *stack, size_t size, Sampler *sampler);

void sampler_publish(Sampler *sampler);
