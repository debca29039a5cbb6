#include "symbols/elf/ranges.h"

#include <stdlib.h>

void range_index_add(RangeIndex *index, Address start, Address end, uint64_t value)
{
    if (start != 0 && start < end) /* linkers leave discarded code at address 0 */
        *VECTOR_ADD(index) = (IndexedRange){.start = start, .end = end, .value = value};
}

static int compare(const void *left, const void *right)
{
    const IndexedRange *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : (a->value < b->value) - (a->value > b->value);
}

void range_index_sort(RangeIndex *index)
{
    if (index->count > 0)
        qsort(index->items, index->count, sizeof *index->items, compare);
    Address reach = 0;
    VECTOR_EACH (range, index)
        range->reach = reach = max_u64(reach, range->end);
}

const IndexedRange *range_index_find(const RangeIndex *index, Address address)
{
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- > 0 && index->items[low].reach > address)
        if (index->items[low].end > address)
            return &index->items[low];
    return NULL;
}
