#include "heap/selection.h"

#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "heap/state.h"

void places_add_block(Places *places, Address start)
{
    *VECTOR_ADD(places) = (Range){start, start + 1};
}

void places_deinit(Places *places)
{
    free(places->items);
}

static void mark_found(uint8_t *marks, const Search *search, size_t first, Mark mark)
{
    for (size_t i = first; i < search->count; i++)
        marks[search->order[i]] = (uint8_t)mark;
}

/* The classes are those of marker_finish. */
static void mark_lost(const Heap *heap, Search *search, Node leader)
{
    const Digraph *graph = &heap->links.forward;
    size_t first = search->count;
    search_from(search, graph, leader);
    mark_found(heap->marks, search, first, MARK_INDIRECT);
    for (size_t i = first; i < search->count; i++)
        EACH_EDGE (edge, graph, search->order[i])
            if (heap->marks[*edge] == MARK_DIRECT)
                heap->marks[*edge] = MARK_INDIRECT;
    heap->marks[leader] = MARK_DIRECT;
}

static Error *need_marks(Heap *heap)
{
    Error *error = heap_need_links(heap);
    if (error || heap->marks || (error = heap_need_roster(heap)))
        return error;
    const Digraph *graph = &heap->links.forward;
    CLEANUP(search_deinit) Search search = search_create(graph, true);
    heap->marks = allocate_table(graph->count, 1);
    search_from(&search, graph, links_origin(&heap->links));
    mark_found(heap->marks, &search, 0, MARK_REACHABLE);
    for (Node node = 0; node < heap->links.block_count && !progress_is_cancelled(); node++)
        if (heap->marks[node] == MARK_NONE && heap->roster.rows[node].group)
            mark_lost(heap, &search, node);
    if ((error = progress_error())) {
        free(heap->marks);
        heap->marks = NULL;
    }
    return error;
}

typedef struct {
    Heap *heap;
    const BlockFilter *filter;
    bool *groups; /* whether each is wanted */
    Search held;
} Selection;

static void selection_deinit(Selection *selection)
{
    free(selection->groups);
    search_deinit(&selection->held);
}

static Error *find_held(Selection *selection)
{
    Heap *heap = selection->heap;
    Node holder;
    Error *error = heap_node_at(heap, selection->filter->holder, &holder);
    if (error || (error = heap_need_links(heap)))
        return error;
    selection->held = search_create(&heap->links.forward, false);
    search_from(&selection->held, &heap->links.forward, holder);
    return NULL;
}

static bool is_wanted_group(Roster *roster, const BlockFilter *filter, size_t group)
{
    return (!filter->has_key || roster->groups.items[group].key == filter->key) &&
           (!filter->type || strstr(roster_name(roster, group), filter->type));
}

static Error *selection_init(Selection *selection, Heap *heap, const BlockFilter *filter)
{
    *selection = (Selection){heap, .filter = filter};
    Error *error = filter->choice == BLOCKS_ALL ? heap_need_roster(heap) : need_marks(heap);
    if (error || (filter->has_holder && (error = find_held(selection))))
        return error;
    if (filter->places)
        ranges_sort(filter->places->items, filter->places->count, sizeof(Range));
    Roster *roster = &heap->roster;
    selection->groups = allocate(roster->groups.count, sizeof(bool));
    for (size_t i = 1; i < roster->groups.count && !progress_is_cancelled(); i++)
        selection->groups[i] = is_wanted_group(roster, filter, i);
    return progress_error();
}

ALWAYS_INLINE bool has_wanted_size(const BlockFilter *filter, Range block)
{
    return block.end - block.start >= filter->least && (!filter->most || block.end - block.start <= filter->most);
}

ALWAYS_INLINE bool is_selected(const Selection *selection, Node node, Range *range)
{
    static const unsigned marks_of[] = {[BLOCKS_REACHABLE] = 1 << MARK_REACHABLE,
                                        [BLOCKS_LOST] = 1 << MARK_DIRECT | 1 << MARK_INDIRECT,
                                        [BLOCKS_LOST_DIRECTLY] = 1 << MARK_DIRECT,
                                        [BLOCKS_LOST_INDIRECTLY] = 1 << MARK_INDIRECT};
    const Heap *heap = selection->heap;
    const BlockFilter *filter = selection->filter;
    if (!selection->groups[heap->roster.rows[node].group])
        return false;
    *range = roster_range(&heap->roster, node);
    return has_wanted_size(filter, *range) &&
           (filter->starts.start >= filter->starts.end || range_holds(filter->starts, range->start)) &&
           (!filter->places ||
            ranges_find(filter->places->items, filter->places->count, sizeof(Range), range->start)) &&
           (filter->choice == BLOCKS_ALL || (marks_of[filter->choice] >> heap->marks[node] & 1)) &&
           (!selection->held.marks || search_before(&selection->held, node) != NO_NODE);
}

HeapBlock heap_block_of(Heap *heap, Node node)
{
    Roster *roster = &heap->roster;
    size_t group = roster_group(roster, node);
    return (HeapBlock){roster_range(roster, node), roster->groups.items[group].key, roster_name(roster, group)};
}

Error *heap_block_at(Heap *heap, Address address, HeapBlock *block)
{
    Node node;
    Error *error = heap_node_at(heap, address, &node);
    if (!error)
        *block = heap_block_of(heap, node);
    return error;
}

Error *heap_each_block(Heap *heap, const BlockFilter *filter, BlockVisitor *visit, void *context)
{
    CLEANUP(selection_deinit) Selection selection;
    Error *error = selection_init(&selection, heap, filter);
    size_t count = error ? 0 : heap->provider->graph->count;
    for (Node node = 0; node < count && KEEP_GOING("listing the blocks", node, count); node++) {
        HeapBlock block;
        if (!is_selected(&selection, node, &block.range))
            continue;
        block = heap_block_of(heap, node);
        if (!visit(context, &block))
            break;
    }
    return error ? error : progress_error();
}

typedef struct {
    uint64_t blocks;
    uint64_t bytes;
    Address example;
    size_t group;
} Sum;

static int compare_sums(const void *a, const void *b)
{
    const Sum *left = a, *right = b;
    return left->bytes != right->bytes ? (left->bytes < right->bytes ? 1 : -1)
                                       : (left->example > right->example) - (left->example < right->example);
}

typedef struct {
    const BlockFilter *filter;
    VECTOR(Sum) sums; /* by group, until they are sorted */
} Tally;

static void tally_deinit(Tally *tally)
{
    free(tally->sums.items);
}

ALWAYS_INLINE void add_blocks(void *context, size_t group, Range first, uint64_t count)
{
    Tally *tally = context;
    if (!has_wanted_size(tally->filter, first))
        return;
    while (unlikely(tally->sums.count <= group))
        VECTOR_ADD(&tally->sums)->example = UINT64_MAX;
    Sum *sum = &tally->sums.items[group];
    *sum = (Sum){sum->blocks + count, sum->bytes + count * (first.end - first.start),
                 min_u64(sum->example, first.start), group};
}

static bool cares_where(const BlockFilter *filter)
{
    return filter->choice != BLOCKS_ALL || filter->has_holder || filter->places || filter->starts.start > 0 ||
           (filter->starts.end > 0 && filter->starts.end < UINT64_MAX);
}

static Error *add_up(Heap *heap, Tally *tally)
{
    Roster *roster = &heap->roster;
    if (!cares_where(tally->filter) && (!roster->rows || heap->provider->each_sort))
        return roster_survey(roster, &heap->subject->scene, word_cache_pointers(heap->cache), add_blocks, tally);
    CLEANUP(selection_deinit) Selection selection;
    Error *error = selection_init(&selection, heap, tally->filter);
    Range range;
    for (Node node = 0, count = error ? 0 : (Node)heap->provider->graph->count; node < count; node++)
        if (is_selected(&selection, node, &range))
            add_blocks(tally, roster->rows[node].group, range, 1);
    return error;
}

/* Leaves the groups that are wanted and have blocks, the largest first. */
static void sort_sums(Roster *roster, Tally *tally, BlockGroup *total)
{
    size_t used = 0;
    VECTOR_EACH (sum, &tally->sums) {
        if (!sum->blocks || progress_is_cancelled() || !is_wanted_group(roster, tally->filter, sum->group))
            continue;
        total->blocks += sum->blocks;
        total->bytes += sum->bytes;
        tally->sums.items[used++] = *sum;
    }
    tally->sums.count = used;
    if (used > 0)
        qsort(tally->sums.items, used, sizeof(Sum), compare_sums);
}

static Error *tally(Heap *heap, const BlockFilter *filter, size_t most, bool with_stacks, BlockGroups *groups,
                    BlockGroup *total)
{
    *groups = (BlockGroups){0};
    *total = (BlockGroup){0};
    CLEANUP(tally_deinit) Tally tally = {.filter = filter};
    Error *error = add_up(heap, &tally);
    if (error)
        return error;
    sort_sums(&heap->roster, &tally, total);
    HeapProvider *provider = heap->provider;
    size_t count = min_u64(tally.sums.count, most ? most : SIZE_MAX);
    for (size_t i = 0; i < count && progress_step("naming the groups", i, count); i++) {
        const Sum *sum = &tally.sums.items[i];
        const Group *group = &heap->roster.groups.items[sum->group];
        *VECTOR_ADD(groups) = (BlockGroup){copy_text(roster_name(&heap->roster, sum->group)),
                                           group->key,
                                           sum->blocks,
                                           sum->bytes,
                                           sum->example,
                                           with_stacks && group->label && provider->label_stack
                                               ? provider->label_stack(provider, group->label)
                                               : (CallStack){0}};
    }
    return progress_error();
}

Error *heap_tally(Heap *heap, const BlockFilter *filter, BlockGroups *groups, BlockGroup *total)
{
    return tally(heap, filter, 0, false, groups, total);
}

Error *heap_groups(Heap *heap, BlockChoice choice, size_t most, BlockGroups *groups, BlockGroup *total)
{
    return tally(heap, &(BlockFilter){.choice = choice}, most, true, groups, total);
}

void block_groups_deinit(BlockGroups *groups)
{
    VECTOR_EACH (group, groups)
        block_group_deinit(group);
    free(groups->items);
    *groups = (BlockGroups){0};
}
