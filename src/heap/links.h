/* What refers to what in a heap. The nodes are its blocks by their numbers, then its roots, and last the origin, which
 * refers to every root. */
#pragma once

#include "heap/roots.h"
#include "heap/roster.h"
#include "heap/words.h"

typedef struct {
    HeapRoot root;     /* its slot is the start of its variable, or 0 */
    size_t first_slot; /* of its references */
} LinkedRoot;

typedef struct {
    Address slot;
    Address value;
} Reference;

typedef struct {
    const Roster *roster;
    WordSource pointers;
    Digraph forward;
    size_t block_count;
    VECTOR(LinkedRoot) roots;
    VECTOR(Reference) root_references;
} Links;

/* `places` is for a provider that tells no roots itself. It must be deinitialized even after an error. */
Error *links_find(Links *links, const Roster *roster, const Scene *scene, const RootPlaces *places, WordCache *cache);
void links_deinit(Links *links);

static inline Node links_origin(const Links *links)
{
    return (Node)(links->forward.count - 1);
}

/* NULL for a block, and for the origin. */
static inline const HeapRoot *links_root(const Links *links, Node node)
{
    return node - links->block_count < links->roots.count ? &links->roots.items[node - links->block_count].root : NULL;
}

/* Visits the words of a block or root that may refer to blocks. */
void links_each_reference(const Links *links, Node node, ReferenceVisitor *visit, void *context);

/* The blocks that a value keeps alive: none, one, or a nested one and then the one around it. Returns how many. */
size_t links_targets(const Roster *roster, uint64_t value, Node targets[2]);
