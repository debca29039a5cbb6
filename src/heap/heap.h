/* The heap of a target as of one moment, and the questions about it. Nothing here knows which allocator it serves. */
#pragma once

#include "heap/provider.h"

/* HEAP_USUAL is for the shell, until its user has chosen; it cannot be opened. */
typedef enum { HEAP_USUAL, HEAP_NATIVE, HEAP_MANAGED } HeapChoice;

typedef struct Heap Heap;

/* The subject must be still, and outlive the heap. An allocator that cannot be read is named in the error. */
Error *heap_open(Subject *subject, HeapChoice choice, Heap **heap);

/* What will be asked: only about BLOCKS_ALL, or about references too. */
typedef enum { HEAP_FOR_LISTING, HEAP_FOR_REFERENCES } HeapPurpose;

/* As subject_hold, but a process that is caught in a garbage collection is let go and tried again, for a while. What
 * serves the purpose and cannot change is learnt before the stop. */
Error *heap_hold(Subject *subject, HeapPurpose purpose, SubjectWork *work, void *context);

/* For CLEANUP. */
void heap_close(Heap **heap);

/* The subject's, when it was opened. */
uint64_t heap_moment(const Heap *heap);

HeapProvider *heap_provider(Heap *heap);

/* Copies what the purpose needs of each of a subject's heaps, and lets a live process go; if that would not fit, it
 * stays held. Of a native heap only pointers are copied, so its heap_verify belongs before this. Heaps may be NULL. */
void heaps_release_subject(Subject *subject, Heap *const *heaps, size_t count, HeapPurpose purpose);

/* Completes the provider's list of damage. For a native heap the subject must be still. */
Error *heap_verify(Heap *heap);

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

/* The largest first; none of them lies within another. Lost blocks have no owner. `most` is as above. */
Error *heap_owners(Heap *heap, size_t most, HeapOwners *owners);

/* The same, among what the block at this address owns. `whole` is that block, and the caller frees its name. */
Error *heap_owners_within(Heap *heap, Address address, size_t most, HeapOwners *owners, HeapOwner *whole);

void block_groups_deinit(BlockGroups *groups);
void heap_owners_deinit(HeapOwners *owners);

/* Such as "global cache" or "stack of thread 412". The caller frees it. */
char *heap_root_describe(const HeapRoot *root);
