/* Where the managed heap has gaps, and which pinned objects keep the collector from closing them. */
#pragma once

#include "heap/managed/managed.h"
#include "heap/selection.h"

typedef struct {
    uint64_t allocated; /* with the gaps */
    uint64_t free;
    uint64_t committed;
} GenerationSizes;

/* Of one of the collector's heaps, or of all. */
enum { ALL_HEAPS = -1 };
GenerationSizes managed_sizes(const HeapProvider *provider, int heap, Generation generation);

typedef struct {
    BlockGroups groups; /* the pinned objects of generations 0 to 2, by type */
    BlockGroup total;
    uint64_t free; /* in the regions that hold them */
} Pins;

/* It must be deinitialized even after an error. */
Error *pins_find(Heap *heap, Pins *pins);
void pins_deinit(Pins *pins);
