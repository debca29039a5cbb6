/* Looks at the canaries and poison of the guarded heap from outside. The target must be still. */
#pragma once

#include "heap/guarded_blocks.h"
#include "heap/provider.h"

/* NULL, or a static sentence if the target is a core that lacks the contents of blocks. */
const char *guarded_bytes_missing(GuardedGraph *graph, const Target *target);

/* Adds each run of broken bytes once, with the block that it was meant for. What a core lacks is passed over. */
void guarded_bytes_verify(GuardedBlocks *blocks, HeapProvider *provider);
