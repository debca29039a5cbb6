/* What refers to a block, and what keeps it alive. */
#pragma once

#include "heap/selection.h"

/* One end of a reference: a root or a block. */
typedef struct {
    const HeapRoot *root; /* NULL for a block. Its slot is the start of its variable, or 0 */
    HeapBlock block;
    Address slot; /* where the reference is kept, or 0 */
    Address value;
} HeapLink;

/* Returns whether to go on. */
typedef bool LinkVisitor(void *context, const HeapLink *link);

/* These ask about the block that holds the address. Those that refer to it come once each, the roots first. */
Error *heap_each_referrer(Heap *heap, Address address, LinkVisitor *visit, void *context, uint64_t *total);
Error *heap_each_referent(Heap *heap, Address address, LinkVisitor *visit, void *context, uint64_t *total);

/* A shortest chain from each root that leads to a block, the shortest of all first. */
typedef struct HeapChains HeapChains;

Error *heap_chains_find(Heap *heap, Address address, HeapChains **chains);

/* For CLEANUP. */
void heap_chains_destroy(HeapChains **chains);

size_t heap_chains_count(const HeapChains *chains);

/* Makes one of them the current chain. Returns how many blocks it has. */
size_t heap_chains_choose(HeapChains *chains, size_t chain);

/* Of the current chain, with its reference to the next. Step 0 is the root; the last is the block, and has none. */
HeapLink heap_chains_step(const HeapChains *chains, size_t step);
