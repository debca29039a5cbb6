#include "heap/managed/duplicates.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/progress.h"
#include "dotnet/objects.h"
#include "heap/managed/state.h"

typedef struct {
    ManagedHeap *heap;
    Range range;
    uint64_t least;
    Index places;
    StringGroups groups;
} Census;

/* From the length to the last character. The padding after that may hold anything. */
static uint64_t hash_string(ManagedHeap *heap, Address string, uint32_t length, Address read_ahead)
{
    Address end = string + STRING_TEXT_OFFSET + (uint64_t)length * sizeof(uint16_t);
    uint64_t hash = 0;
    for (Address at = string + ARRAY_LENGTH_OFFSET; at < end; at += WORD_BYTES) {
        uint64_t word = managed_word(heap, at, read_ahead);
        hash = hash_word(hash, end - at < WORD_BYTES ? word & ((1UL << 8 * (end - at)) - 1) : word);
    }
    return hash;
}

static void count_string(void *context, const GraphEntry *entry)
{
    Census *census = context;
    Range string = entry->block.range;
    if (entry->label != census->heap->runtime->globals.string || !range_holds(census->range, string.start) ||
        progress_is_cancelled())
        return;
    const GcRegion *region = gc_region_at(&census->heap->layout, string.start);
    Address read_ahead = region ? region->objects.end : string.end;
    uint32_t length = (uint32_t)managed_word(census->heap, string.start + ARRAY_LENGTH_OFFSET, read_ahead);
    if (length < census->least)
        return;
    size_t place = index_intern(&census->places, hash_string(census->heap, string.start, length, read_ahead),
                                census->groups.count);
    if (place == census->groups.count)
        *VECTOR_ADD(&census->groups) = (StringGroup){string.start, string.end - string.start, 0, length};
    census->groups.items[place].count++;
}

static int compare_groups(const void *first, const void *second)
{
    const StringGroup *a = first, *b = second;
    if (string_group_waste(a) != string_group_waste(b))
        return string_group_waste(a) > string_group_waste(b) ? -1 : 1;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return (a->example > b->example) - (a->example < b->example);
}

StringGroups managed_string_groups(HeapProvider *provider, Range range, uint64_t least)
{
    Census census = {(ManagedHeap *)provider, range, .least = least};
    provider->graph->each(provider->graph, count_string, &census);
    index_deinit(&census.places);
    if (census.groups.count > 0)
        qsort(census.groups.items, census.groups.count, sizeof(StringGroup), compare_groups);
    return census.groups;
}
