#include "model/footprint.h"

#include <stdlib.h>

const MemoryKindName memory_kind_names[MEMORY_KIND_COUNT] = {
    [MEMORY_HEAP_USED] = {"heap-in-use", "heap in use"},
    [MEMORY_HEAP_FREE] = {"heap-free", "heap free but held"},
    [MEMORY_ANONYMOUS] = {"anonymous", "other anonymous memory"},
    [MEMORY_STACKS] = {"stacks", "stacks"},
    [MEMORY_FILES] = {"files", "files"},
    [MEMORY_SHARED] = {"shared", "shared memory"},
    [MEMORY_RESERVED] = {"reserved", "reserved, no access"},
};

void memory_amount_add(MemoryAmount *sum, MemoryAmount amount, int64_t factor)
{
    sum->resident += factor * amount.resident;
    sum->swapped += factor * amount.swapped;
    sum->address_space += factor * amount.address_space;
}

void footprint_groups_deinit(FootprintGroups *groups)
{
    VECTOR_EACH (group, groups)
        free(group->name);
    free(groups->items);
}

void footprint_deinit(Footprint *footprint)
{
    VECTOR_EACH (heap, &footprint->heaps) {
        free(heap->name);
        footprint_groups_deinit(&heap->groups);
    }
    footprint_groups_deinit(&footprint->growth.groups);
    free(footprint->heaps.items);
    free(footprint->program);
    free(footprint->largest_file);
    free(footprint->verdict);
    free(footprint->next);
    text_list_deinit(&footprint->notes);
}
