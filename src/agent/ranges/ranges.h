/* The memory that the program holds beyond malloc: its anonymous mappings, and the blocks that its pools declare.
 * A signal handler that has interrupted the agent inside a lock is not recorded. */
#pragma once

#include "layout/stack.h"

/* Replaces whatever was recorded there. A reserved mapping has no access. */
void mappings_add(Range range, bool reserved, const Stack *stack);

/* What was recorded at the start of a range. */
typedef struct {
    const Stack *stack; /* NULL: nothing */
    bool reserved;
} MappingFacts;

/* Also drops the blocks of pools there. */
MappingFacts mappings_remove(Range range);

/* A reserved part that gets access counts as allocated by `stack`. */
void mappings_protect(Range range, bool reserved, const Stack *stack);

/* Takes the place of the blocks that it overlaps. */
void pools_add(Range block, const Stack *stack);

/* Drops the blocks that reach into the range. */
void pools_remove(Range range);

/* How many bytes are mapped with some access. */
uint64_t mappings_bytes(void);
