/* The heap of a target as of one moment, and the questions about it. Nothing here knows which allocator it serves. */
#pragma once

#include "heap/provider.h"

typedef enum { HEAP_USUAL, HEAP_NATIVE, HEAP_MANAGED } HeapChoice;

typedef struct Heap Heap;

/* The subject must be still, and outlive the heap. An allocator that cannot be read is named in the error. */
Error *heap_open(Subject *subject, HeapChoice choice, Heap **heap);

/* For CLEANUP. */
void heap_close(Heap **heap);

/* The subject's, when it was opened. */
uint64_t heap_moment(const Heap *heap);

HeapProvider *heap_provider(Heap *heap);

/* Copies what any later question could need and lets a live process go; if that would not fit, it stays held. */
void heap_release_subject(Heap *heap);

/* As the provider's, and with the type. */
bool heap_explain(Heap *heap, Address address, BlockReport *report);

typedef enum { BLOCKS_ALL, BLOCKS_REACHABLE, BLOCKS_LOST, BLOCKS_LOST_DIRECTLY, BLOCKS_LOST_INDIRECTLY } BlockChoice;
typedef VECTOR(BlockGroup) BlockGroups;

/* The largest first; at most `most`, unless that is 0. `total` gets the blocks and bytes of all. */
Error *heap_groups(Heap *heap, BlockChoice choice, size_t most, BlockGroups *groups, BlockGroup *total);

/* A root or block, with all that would be lost without it. */
typedef struct {
    Address block; /* 0 for a root */
    char *name;    /* of the root, or the block's group */
    uint64_t blocks;
    uint64_t bytes;
} HeapOwner;

typedef VECTOR(HeapOwner) HeapOwners;

/* The largest first; none of them lies within another. */
Error *heap_owners(Heap *heap, size_t most, HeapOwners *owners);

void block_groups_deinit(BlockGroups *groups);
void heap_owners_deinit(HeapOwners *owners);
