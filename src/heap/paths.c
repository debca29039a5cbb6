#include "heap/paths.h"

#include <stdlib.h>

#include "base/progress.h"
#include "heap/state.h"

typedef struct {
    const Roster *roster;
    Node wanted;
    Range place; /* of that block */
    HeapLink *link;
} SlotSearch;

static void note_if_first(void *context, Address slot, Address value)
{
    SlotSearch *search = context;
    Node targets[2];
    size_t count = search->link->value || value < search->place.start || value > search->place.end
                       ? 0
                       : links_targets(search->roster, value, targets);
    if (count > 0 && (targets[0] == search->wanted || targets[count - 1] == search->wanted)) {
        search->link->slot = slot;
        search->link->value = value;
    }
}

static HeapLink link_between(Heap *heap, Node from, Node to)
{
    HeapLink link = {.root = links_root(&heap->links, from)};
    if (!link.root)
        link.block = heap_block_of(heap, from);
    if (to != NO_NODE)
        links_each_reference(&heap->links, from, note_if_first,
                             &(SlotSearch){&heap->roster, to, roster_range(&heap->roster, to), &link});
    return link;
}

typedef struct {
    Heap *heap;
    Node node;
    LinkVisitor *visit; /* NULL once it has had enough */
    void *context;
    uint64_t total;
} Listing;

static void list_link(Listing *listing, HeapLink link)
{
    if (!listing->visit(listing->context, &link))
        listing->visit = NULL;
}

static void list_referrers(Listing *listing, bool roots)
{
    Heap *heap = listing->heap;
    Node previous = NO_NODE;
    EACH_EDGE (edge, &heap->reverse, listing->node) {
        if (*edge == previous || (*edge >= heap->links.block_count) != roots)
            continue;
        previous = *edge;
        listing->total++;
        if (listing->visit)
            list_link(listing, link_between(heap, *edge, listing->node));
    }
}

Error *heap_each_referrer(Heap *heap, Address address, LinkVisitor *visit, void *context, uint64_t *total)
{
    Listing listing = {heap, .visit = visit, .context = context};
    Error *error = heap_node_at(heap, address, &listing.node);
    if (error || (error = heap_need_reverse(heap)))
        return error;
    list_referrers(&listing, true);
    list_referrers(&listing, false);
    *total = listing.total;
    return progress_error();
}

static void list_referent(void *context, Address slot, Address value)
{
    Listing *listing = context;
    Node targets[2];
    if (!links_targets(&listing->heap->roster, value, targets) || targets[0] == listing->node)
        return;
    listing->total++;
    if (listing->visit)
        list_link(listing, (HeapLink){NULL, heap_block_of(listing->heap, targets[0]), slot, value});
}

Error *heap_each_referent(Heap *heap, Address address, LinkVisitor *visit, void *context, uint64_t *total)
{
    Listing listing = {heap, .visit = visit, .context = context};
    Error *error = heap_node_at(heap, address, &listing.node);
    if (error || (error = heap_need_links(heap)))
        return error;
    links_each_reference(&heap->links, listing.node, list_referent, &listing);
    *total = listing.total;
    return progress_error();
}

struct HeapChains {
    Heap *heap;
    Search search; /* from the block, against the references. Its order is used again, for the current chain */
    VECTOR(Node) roots;
};

static Error *search_back(Heap *heap, Node block, Search *search)
{
    *search = search_create(&heap->links.forward, false);
    if (search_against(search, &heap->links.forward, block))
        return NULL;
    search_deinit(search);
    *search = search_create(&heap->links.forward, false);
    Error *error = heap_need_reverse(heap);
    if (!error)
        search_from(search, &heap->reverse, block);
    return error;
}

Error *heap_chains_find(Heap *heap, Address address, HeapChains **chains)
{
    Node block;
    *chains = NULL;
    Error *error = heap_node_at(heap, address, &block);
    if (error || (error = heap_need_links(heap)))
        return error;
    HeapChains *found = *chains = NEW(HeapChains);
    found->heap = heap;
    if ((error = search_back(heap, block, &found->search)))
        return error;
    for (size_t i = 0; i < found->search.count; i++)
        if (links_root(&heap->links, found->search.order[i]))
            *VECTOR_ADD(&found->roots) = found->search.order[i];
    return progress_error();
}

void heap_chains_destroy(HeapChains **chains)
{
    if (!*chains)
        return;
    search_deinit(&(*chains)->search);
    free((*chains)->roots.items);
    free(*chains);
}

size_t heap_chains_count(const HeapChains *chains)
{
    return chains->roots.count;
}

size_t heap_chains_choose(HeapChains *chains, size_t chain)
{
    Search *search = &chains->search;
    Node node = search->order[0] = chains->roots.items[chain];
    for (search->count = 1; search_before(search, node) != node; search->count++)
        node = search->order[search->count] = search_before(search, node);
    return search->count - 1;
}

HeapLink heap_chains_step(const HeapChains *chains, size_t step)
{
    const Search *search = &chains->search;
    return link_between(chains->heap, search->order[step],
                        step + 1 < search->count ? search->order[step + 1] : NO_NODE);
}
