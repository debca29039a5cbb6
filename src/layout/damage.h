/* Finds broken canaries and poison, and works out whose fault they are. */
#pragma once

#include "layout/block.h"

/* How the bytes of blocks are looked at. */
typedef struct {
    /* The span from the first to the last byte that differs from the repeated word; empty if none does. What cannot be
     * read is passed over. */
    Range (*scan)(void *context, Range range, uint64_t expected);
    void *context;
} Scanner;

/* For `scan`: widens `damage` by the bytes of the word at `at` that lie in the range and differ. */
ALWAYS_INLINE void damage_widen(Range *damage, Range range, Address at, uint64_t difference)
{
    for (; difference; difference >>= 8, at++)
        if ((difference & 0xff) && range_holds(range, at))
            *damage = (Range){damage->start ? damage->start : at, at + 1};
}

/* Whether the canaries of a live block or the poison of a freed one are broken, and its slot is not excused. */
bool damage_is_new(const Scanner *scanner, const Block *block);

typedef struct {
    Block culprit; /* the block that the bad write was meant for */
    Range bytes;
    bool has_neighbour;
    Block neighbour; /* a block whose underflow would have left the same damage */
} Blame;

/* Explains the damage to a block, and excuses every slot that it runs through. */
Blame damage_blame(const Scanner *scanner, const Block *block);
