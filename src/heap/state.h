/* The inside of a Heap, for the files that answer questions about it. Each part is worked out when it is first needed.
 */
#pragma once

#include "heap/dominators.h"
#include "heap/links.h"
#include "heap/selection.h"
#include "heap/words.h"

typedef struct {
    uint64_t bytes;
    uint32_t blocks;
} __attribute__((packed, aligned(4))) Weight;

struct Heap {
    Subject *subject;
    uint64_t moment;
    WordCache *cache;
    HeapProvider *provider;
    RootPlaces places;
    bool has_places;
    bool is_verified;
    bool has_copy;       /* see target_copy */
    bool is_only_listed; /* the process has been let go, and its references were not copied */

    Roster roster;
    Links links;
    Digraph reverse;
    uint8_t *marks; /* a Mark for each node */
    DominatorTree owners;
    Weight *weights; /* in step with those: all that each owns, with itself */
};

/* The reverse graph brings the links, and those bring the roster's rows unless the provider has `numbered`. After an
 * error the part is still missing. */
Error *heap_need_roster(Heap *heap);
Error *heap_need_links(Heap *heap);
Error *heap_need_reverse(Heap *heap);

/* The block in use that holds the address. */
Error *heap_node_at(Heap *heap, Address address, Node *node);

HeapBlock heap_block_of(Heap *heap, Node node);
