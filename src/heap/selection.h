/* Picks blocks of a heap, and adds them up by group. */
#pragma once

#include "heap/heap.h"

/* Ranges that are equal or apart, in any order. */
typedef VECTOR(Range) Places;

void places_add_block(Places *places, Address start);
void places_deinit(Places *places);

/* All zeros is every block. */
typedef struct {
    BlockChoice choice;
    const char *type; /* a part of the group's name */
    bool has_key;
    uint64_t key;
    uint64_t least; /* bytes */
    uint64_t most;  /* 0: any */
    Range starts;   /* empty: anywhere */
    bool has_holder;
    Address holder; /* only this block, and all that can be reached from it */
    Places *places; /* if not NULL, only blocks that start in one. They get sorted */
} BlockFilter;

/* Its name lasts as long as the heap. */
typedef struct {
    Range range;
    uint64_t key;
    const char *name;
} HeapBlock;

/* Returns whether to go on. */
typedef bool BlockVisitor(void *context, const HeapBlock *block);

Error *heap_each_block(Heap *heap, const BlockFilter *filter, BlockVisitor *visit, void *context);

/* As heap_groups, but all of them, and without their stacks. */
Error *heap_tally(Heap *heap, const BlockFilter *filter, BlockGroups *groups, BlockGroup *total);

/* The block in use that holds the address. */
Error *heap_block_at(Heap *heap, Address address, HeapBlock *block);
