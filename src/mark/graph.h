/* A heap as a set of blocks, whichever allocator made them. Its edges are the words in the blocks. */
#pragma once

#include "base/compiler.h"

typedef struct {
    Range range;
    size_t number; /* below the graph's `count` */
} GraphBlock;

typedef struct {
    GraphBlock block;
    uint64_t label; /* what the provider groups blocks by */
    bool pinned;    /* it keeps others alive, and is not itself judged */
} GraphEntry;

typedef void GraphVisitor(void *context, const GraphEntry *entry);

/* A provider begins with one of these. */
typedef struct HeapGraph {
    /* The block that holds this address. It is asked only about addresses within `bounds`. */
    bool (*find)(const struct HeapGraph *graph, Address address, GraphBlock *block);
    /* Starts loading what `find` will need, and returns the number that it would give. Any answer will do. */
    size_t (*foresee)(const struct HeapGraph *graph, Address address);
    /* In order of number. */
    void (*each)(const struct HeapGraph *graph, GraphVisitor *visit, void *context);
    size_t count;
    Range bounds;
    /* The blocks that lie within other memory, in order. Their words are not that memory's. */
    const Range *nested;
    size_t nested_count;
    /* As `find`, but blind to those: a pointer to one keeps the block around it alive too. */
    bool (*find_outer)(const struct HeapGraph *graph, Address address, GraphBlock *block);
} HeapGraph;

/* The place of the first nested block that ends after the address. */
static inline size_t graph_nested_after(const HeapGraph *graph, Address address)
{
    size_t low = 0;
    for (size_t high = graph->nested_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (max_u64(graph->nested[middle].end, graph->nested[middle].start + 1) > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

typedef void RangeVisitor(void *context, Range range);

/* Visits the parts of a block, or of other memory, that belong to no block nested in it. Some may be empty. */
ALWAYS_INLINE void graph_each_own_part(const HeapGraph *graph, Range range, RangeVisitor *visit, void *context)
{
    const Range *nested = graph->nested;
    size_t i = graph_nested_after(graph, range.start);
    bool is_nested = i < graph->nested_count && nested[i].start == range.start && nested[i].end == range.end;
    for (; !is_nested && i < graph->nested_count && nested[i].start < range.end; range.start = nested[i++].end)
        visit(context, (Range){range.start, nested[i].start});
    visit(context, range);
}
