/* The guarded heap, and the blocks that pools have declared, as a heap graph. The heap must hold still meanwhile. */
#pragma once

#include "census/view.h"
#include "layout/block.h"
#include "mark/graph.h"

typedef struct {
    HeapGraph graph;
    Directory directory;
    Zone zones[2];
    struct NumberedSpan *spans[2];
    /* By number, the slack of a plain live packed block, or else 0. Pointers lead anywhere, and this is dense enough to
     * spare a large heap the misses of its slots. */
    uint16_t *slacks;
    const Declared **pooled; /* in order */
    size_t first_pooled;     /* its number */
} GuardedGraph;

bool guarded_graph_init(GuardedGraph *guarded, const HeapView *view);

/* The slot that holds the address, or the nearest in its span. False if that span holds no slots. */
bool guarded_graph_block_at(GuardedGraph *guarded, Address address, Block *block);

/* The first slot of a span, from which block_beside leads to the others. False if it has none of its own. */
bool guarded_graph_first_block(GuardedGraph *guarded, Zone *zone, size_t span, Block *block);

/* Marks a block that is being allocated or freed. */
#define LABEL_IN_FLUX ((uint64_t)1 << 63)

static inline StackId label_stack(uint64_t label)
{
    return (StackId)label;
}

static inline Source label_source(uint64_t label)
{
    return (Source)(label >> 32);
}
