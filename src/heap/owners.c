/* What each root and block keeps alive alone. */
#include <stdlib.h>

#include "base/progress.h"
#include "heap/state.h"

static void weigh(Heap *heap)
{
    const DominatorTree *tree = &heap->owners;
    Weight *weights = heap->weights = allocate_table(tree->count, sizeof(Weight));
    for (size_t place = tree->count - 1; place > 0; place--) {
        __builtin_prefetch(&heap->roster.rows[min_u64(tree->nodes[place > LOOKAHEAD ? place - LOOKAHEAD : 0],
                                                      heap->links.block_count)]);
        if (tree->nodes[place] < heap->links.block_count) {
            Range range = roster_range(&heap->roster, tree->nodes[place]);
            weights[place].bytes += range.end - range.start;
            weights[place].blocks++;
        }
        weights[tree->dominators[place]].bytes += weights[place].bytes;
        weights[tree->dominators[place]].blocks += weights[place].blocks;
    }
}

static Error *need_owners(Heap *heap)
{
    Error *error = heap_need_reverse(heap);
    if (error || heap->weights || (error = heap_need_roster(heap)))
        return error;
    heap->owners = dominators_find(&heap->links.forward, &heap->reverse, links_origin(&heap->links));
    if ((error = progress_error()))
        dominator_tree_deinit(&heap->owners);
    else
        weigh(heap);
    return error;
}

static HeapOwner owner_at(Heap *heap, size_t place)
{
    Node node = heap->owners.nodes[place];
    const HeapRoot *root = links_root(&heap->links, node);
    HeapBlock block = root ? (HeapBlock){0} : heap_block_of(heap, node);
    return (HeapOwner){block.range.start, root ? heap_root_describe(root) : copy_text(block.name),
                       heap->weights[place].blocks, heap->weights[place].bytes};
}

static int compare_places(const void *a, const void *b, void *context)
{
    const Heap *heap = context;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    if (heap->weights[left].bytes != heap->weights[right].bytes)
        return heap->weights[left].bytes < heap->weights[right].bytes ? 1 : -1;
    return heap->owners.nodes[left] < heap->owners.nodes[right] ? -1 : 1;
}

/* Whenever there are many more than are wanted, the smallest are dropped. */
static void list_owned(Heap *heap, size_t owner, size_t most, HeapOwners *owners)
{
    enum { SPARE = 1024 };
    most = min_u64(most ? most : SIZE_MAX, heap->owners.count);
    AUTO_FREE uint32_t *places = allocate(most + SPARE, sizeof *places);
    size_t count = 0;
    bool has_dropped = false;
    for (uint32_t place = (uint32_t)owner + 1; place < heap->owners.count; place++) {
        if (heap->owners.dominators[place] != owner || !heap->weights[place].blocks ||
            (has_dropped && compare_places(&place, &places[most - 1], heap) > 0))
            continue;
        places[count++] = place;
        if (count == most + SPARE) {
            qsort_r(places, count, sizeof *places, compare_places, heap);
            count = most;
            has_dropped = true;
        }
    }
    qsort_r(places, count, sizeof *places, compare_places, heap);
    for (size_t i = 0; i < min_u64(count, most); i++)
        *VECTOR_ADD(owners) = owner_at(heap, places[i]);
}

Error *heap_owners(Heap *heap, size_t most, HeapOwners *owners)
{
    *owners = (HeapOwners){0};
    Error *error = need_owners(heap);
    if (!error)
        list_owned(heap, 0, most, owners);
    return error;
}

Error *heap_owners_within(Heap *heap, Address address, size_t most, HeapOwners *owners, HeapOwner *whole)
{
    *owners = (HeapOwners){0};
    *whole = (HeapOwner){0};
    Node node;
    Error *error = heap_node_at(heap, address, &node);
    if (error || (error = need_owners(heap)))
        return error;
    for (size_t place = 0; place < heap->owners.count; place++) {
        if (heap->owners.nodes[place] == node) {
            *whole = owner_at(heap, place);
            list_owned(heap, place, most, owners);
            return NULL;
        }
    }
    return error_create(0, "no root leads to 0x%lx, so it owns nothing; 'objsize %lx' tells what it refers to", address,
                        address);
}

void heap_owners_deinit(HeapOwners *owners)
{
    VECTOR_EACH (owner, owners)
        free(owner->name);
    free(owners->items);
    *owners = (HeapOwners){0};
}
