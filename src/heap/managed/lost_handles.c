#include "heap/managed/lost_handles.h"

#include <stdlib.h>

#include "base/progress.h"
#include "heap/managed/managed.h"
#include "heap/state.h"

typedef struct {
    WordSource words;
    Index places;
    Range bounds;
    bool *is_held;
} HandleSearch;

/* The lowest bits are used as flags. */
ALWAYS_INLINE void note_word(void *context, uint64_t word)
{
    HandleSearch *search = context;
    size_t place =
        range_holds(search->bounds, word) ? index_find(&search->places, align_down(word, sizeof word)) : NOT_INDEXED;
    if (place != NOT_INDEXED)
        search->is_held[place] = true;
}

static void search_range(HandleSearch *search, Range range)
{
    range = (Range){align_up(range.start, sizeof(Address)), align_down(range.end, sizeof(Address))};
    for (size_t size; range.start < range.end && !progress_is_cancelled(); range.start += size) {
        const uint64_t *words = search->words.read(search->words.context, range, &size);
        for (size_t i = 0; words && i < size / sizeof *words; i++)
            note_word(search, words[i]);
    }
}

static bool search_object(void *search, const HeapBlock *block)
{
    search_range(search, block->range);
    return true;
}

static void search_outside(HandleSearch *search, const Subject *subject, const GcLayout *layout)
{
    const GcRegion *regions = layout->regions.items;
    size_t next = 0;
    VECTOR_EACH (mapping, &subject->scene.mappings) {
        Range rest = mapping->range;
        if (!mapping->writable || rest.end > INT64_MAX || !progress_step("looking for the handles", 0, 0))
            continue;
        for (; next < layout->regions.count && regions[next].memory.start < rest.end; next++) {
            search_range(search, (Range){rest.start, regions[next].memory.start});
            if ((rest.start = max_u64(rest.start, regions[next].memory.end)) > rest.end)
                break;
        }
        search_range(search, rest);
    }
    VECTOR_EACH (thread, &subject->threads)
        for (unsigned i = 0; i < REGISTER_COUNT; i++)
            note_word(search, thread->thread.registers.values[i]);
    target_each_kernel_word(subject->target, note_word, search);
}

static int compare_addresses(const void *a, const void *b)
{
    const GcHandle *left = a, *right = b;
    return (left->address > right->address) - (left->address < right->address);
}

static void keep_candidates(GcHandles *handles, HandleSearch *search)
{
    size_t count = 0;
    if (handles->count > 0)
        qsort(handles->items, handles->count, sizeof(GcHandle), compare_addresses);
    VECTOR_EACH (handle, handles) {
        if ((handle->kind != HANDLE_STRONG && handle->kind != HANDLE_PINNED) || !handle->object ||
            index_intern(&search->places, handle->address, count) != count)
            continue;
        search->bounds = range_union(search->bounds, (Range){handle->address, handle->address + sizeof(Address)});
        handles->items[count++] = *handle;
    }
    handles->count = count;
}

Error *handles_keep_lost(Heap *heap, GcHandles *handles, size_t *searched)
{
    HandleSearch search = {word_cache_source(heap->cache), .is_held = allocate(handles->count, sizeof(bool))};
    keep_candidates(handles, &search);
    *searched = handles->count;
    Error *error = heap_each_block(heap, &(BlockFilter){.choice = BLOCKS_REACHABLE}, search_object, &search);
    if (!error && heap->provider->why_unjudged)
        error = error_create(0, "lost handles cannot be told: %s", heap->provider->why_unjudged);
    if (!error)
        search_outside(&search, heap->subject, managed_layout(heap->provider));
    handles->count = 0;
    for (size_t i = 0; i < *searched; i++)
        if (!search.is_held[i])
            handles->items[handles->count++] = handles->items[i];
    free(search.is_held);
    index_deinit(&search.places);
    return error ? error : progress_error();
}
