#include "heap/managed/pins.h"

#include <stdlib.h>

#include "dotnet/gc_roots.h"
#include "heap/state.h"

static uint64_t gaps_in(const HeapArea *area)
{
    return area->free_bytes - area->free_at_end;
}

GenerationSizes managed_sizes(const HeapProvider *provider, int heap, Generation generation)
{
    const GcLayout *layout = managed_layout(provider);
    GenerationSizes sizes = {0};
    VECTOR_EACH (region, &layout->regions) {
        if (region->generation != generation || (heap != ALL_HEAPS && region->heap != (uint32_t)heap))
            continue;
        sizes.allocated += region->objects.end - region->objects.start;
        sizes.free += gaps_in(&provider->areas.items[region - layout->regions.items]);
        sizes.committed += region->memory.end - region->memory.start;
    }
    return sizes;
}

Error *pins_find(Heap *heap, Pins *pins)
{
    *pins = (Pins){0};
    const HeapProvider *provider = heap->provider;
    const GcLayout *layout = managed_layout(provider);
    AddressList pinned;
    CLEANUP(places_deinit) Places places = {0};
    AUTO_FREE bool *is_counted = allocate(layout->regions.count, sizeof(bool));
    Error *error = gc_pinned_read(heap->subject->scene.runtime, &pinned);
    VECTOR_EACH (address, &pinned) {
        const GcRegion *region = gc_region_at(layout, *address);
        GraphBlock block;
        if (!region || region->generation > GENERATION_2 || !provider->graph->find(provider->graph, *address, &block))
            continue;
        places_add_block(&places, block.range.start);
        size_t place = (size_t)(region - layout->regions.items);
        pins->free += is_counted[place] ? 0 : gaps_in(&provider->areas.items[place]);
        is_counted[place] = true;
    }
    free(pinned.items);
    return error ? error : heap_tally(heap, &(BlockFilter){.places = &places}, &pins->groups, &pins->total);
}

void pins_deinit(Pins *pins)
{
    block_groups_deinit(&pins->groups);
}
