#include "footprint/footprint.h"

#include <stdlib.h>

#include "footprint/verdict.h"

/* The heaps that one process may have side by side. Only the last can let the process go early. */
static const HeapChoice choices[] = {HEAP_MANAGED, HEAP_NATIVE};

typedef struct {
    FootprintWalk walk;
    Heap *heaps[COUNT_OF(choices)];
    FootprintGroups groups[COUNT_OF(choices)];
    size_t count;
    TextList notes;
} Walk;

static void walk_deinit(Walk *walk)
{
    for (size_t i = 0; i < walk->count; i++) {
        heap_close(&walk->heaps[i]);
        footprint_groups_deinit(&walk->groups[i]);
    }
    text_list_deinit(&walk->notes);
}

static void note_failure(Walk *walk, Error *error)
{
    if (error)
        *VECTOR_ADD(&walk->notes) = copy_text(error->message);
    error_destroy(error);
}

static void note_doubts(Walk *walk, const HeapProvider *provider)
{
    VECTOR_EACH (note, &provider->notes)
        *VECTOR_ADD(&walk->notes) = copy_text(*note);
    if (provider->damage.count > 0)
        *VECTOR_ADD(&walk->notes) =
            format_text("the heap is corrupt, so its figures are rough: %s", provider->damage.items->text);
}

static Error *take_groups(Heap *heap, FootprintGroups *taken)
{
    CLEANUP(block_groups_deinit) BlockGroups groups;
    BlockGroup total;
    Error *error = heap_groups(heap, BLOCKS_ALL, 0, &groups, &total);
    VECTOR_EACH (group, &groups)
        *VECTOR_ADD(taken) = (FootprintGroup){copy_text(group->name), (int64_t)group->blocks, (int64_t)group->bytes};
    return error;
}

static Error *walk_heaps(Subject *subject, void *context)
{
    Walk *walk = context;
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (choices[i] == HEAP_MANAGED && !subject->scene.runtime)
            continue;
        note_failure(walk, heap_open(subject, choices[i], &walk->heaps[walk->count]));
        walk->count += walk->heaps[walk->count] != NULL;
    }
    if (walk->walk == WALK_FOR_GROUPS)
        heaps_release_subject(subject, walk->heaps, walk->count, HEAP_FOR_LISTING);
    for (size_t i = 0; i < walk->count; i++) {
        note_doubts(walk, heap_provider(walk->heaps[i]));
        if (walk->walk == WALK_FOR_GROUPS)
            note_failure(walk, take_groups(walk->heaps[i], &walk->groups[i]));
    }
    return NULL;
}

Error *footprint_take(Subject *subject, FootprintWalk choice, Footprint *footprint)
{
    CLEANUP(walk_deinit) Walk walk = {.walk = choice};
    subject->pause = 0;
    if (choice != WALK_NO_HEAP)
        note_failure(&walk, heap_hold(subject, HEAP_FOR_LISTING, walk_heaps, &walk));
    Error *error = footprint_measure(subject, walk.heaps, walk.count, footprint);
    if (error)
        return error;
    for (size_t i = 0; i < walk.count; i++) {
        footprint->heaps.items[i].groups = walk.groups[i];
        walk.groups[i] = (FootprintGroups){0};
    }
    VECTOR_EACH (note, &walk.notes)
        text_list_add_once(&footprint->notes, copy_text(*note));
    VECTOR_EACH (note, &subject->notes)
        text_list_add_once(&footprint->notes, *note);
    subject->notes.count = 0;
    footprint->pause = subject->pause;
    verdict_give(footprint);
    return NULL;
}
