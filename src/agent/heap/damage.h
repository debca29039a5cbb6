/* Reports broken canaries and poison in the agent's own heap. */
#pragma once

#include "agent/heap/block.h"

/* Whether the canaries of a live block or the poison of a freed one are broken, and that has not been reported.
 * It does not fault, whatever happens to the block meanwhile. */
bool block_is_damaged(const Block *block);

/* Describes the damage to a block, and marks every slot that it runs through as reported. */
Report damage_report(const Block *block, Noticed noticed);

/* Reports the damage to a block that the caller has to itself, if there is any. `stack` may be NULL. */
COLD void damage_check(const Block *block, Noticed noticed, const Stack *stack);
