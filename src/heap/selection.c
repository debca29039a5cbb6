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
    if (error || heap->marks)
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
        selection->groups[i] = (!filter->has_key || roster->groups.items[i].key == filter->key) &&
                               (!filter->type || strstr(roster_name(roster, i), filter->type));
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
           (!filter->has_holder || search_before(&selection->held, node) != NO_NODE);
}

HeapBlock heap_block_of(Heap *heap, Node node)
{
    Roster *roster = &heap->roster;
    size_t group = roster->rows[node].group;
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

/* Leaves the largest first. Returns how many have blocks. */
static size_t add_up(const Selection *selection, Sum *sums, BlockGroup *total)
{
    const Roster *roster = &selection->heap->roster;
    for (Node node = 0, count = (Node)roster->provider->graph->count; node < count; node++) {
        Range range;
        if (!is_selected(selection, node, &range))
            continue;
        size_t group = roster->rows[node].group;
        if (sums[group].blocks++ == 0)
            sums[group] = (Sum){1, 0, range.start, group};
        sums[group].bytes += range.end - range.start;
    }
    size_t used = 0;
    for (size_t i = 0; i < roster->groups.count; i++) {
        total->blocks += sums[i].blocks;
        total->bytes += sums[i].bytes;
        if (sums[i].blocks)
            sums[used++] = sums[i];
    }
    qsort(sums, used, sizeof *sums, compare_sums);
    return used;
}

typedef struct {
    HeapProvider *provider;
    const BlockFilter *filter;
    BlockGroups *groups;
    Index places;
} SortTally;

static void add_sort(void *context, const GraphEntry *first, uint64_t count)
{
    SortTally *tally = context;
    const BlockFilter *filter = tally->filter;
    Range range = first->block.range;
    if (!has_wanted_size(filter, range) || (filter->has_key && filter->key != first->label))
        return;
    size_t place = index_intern(&tally->places, first->label, tally->groups->count);
    if (place == tally->groups->count)
        *VECTOR_ADD(tally->groups) = (BlockGroup){tally->provider->label_name(tally->provider, first->label),
                                                  first->label, .example = range.start};
    BlockGroup *group = &tally->groups->items[place];
    group->blocks += count;
    group->bytes += count * (range.end - range.start);
    group->example = min_u64(group->example, range.start);
}

static int compare_groups(const void *a, const void *b)
{
    const BlockGroup *left = a, *right = b;
    return compare_sums(&(Sum){.bytes = left->bytes, .example = left->example},
                        &(Sum){.bytes = right->bytes, .example = right->example});
}

/* Without a look at each block, and without the roster's memory. */
static Error *tally_sorts(HeapProvider *provider, const BlockFilter *filter, size_t most, BlockGroups *groups,
                          BlockGroup *total)
{
    SortTally tally = {provider, filter, .groups = groups};
    provider->each_sort(provider, add_sort, &tally);
    index_deinit(&tally.places);
    if (groups->count > 0)
        qsort(groups->items, groups->count, sizeof(BlockGroup), compare_groups);
    size_t count = 0;
    VECTOR_EACH (group, groups) {
        group->name = group->name ? group->name : copy_text("unknown");
        bool is_wanted = !filter->type || strstr(group->name, filter->type);
        total->blocks += is_wanted ? group->blocks : 0;
        total->bytes += is_wanted ? group->bytes : 0;
        if (is_wanted && (!most || count < most))
            groups->items[count++] = *group;
        else
            block_group_deinit(group);
    }
    groups->count = count;
    return progress_error();
}

static bool cares_where(const BlockFilter *filter)
{
    return filter->choice != BLOCKS_ALL || filter->has_holder || filter->places || filter->starts.start > 0 ||
           (filter->starts.end > 0 && filter->starts.end < UINT64_MAX);
}

static Error *tally(Heap *heap, const BlockFilter *filter, size_t most, bool with_stacks, BlockGroups *groups,
                    BlockGroup *total)
{
    *groups = (BlockGroups){0};
    *total = (BlockGroup){0};
    if (heap->provider->each_sort && !cares_where(filter))
        return tally_sorts(heap->provider, filter, most, groups, total);
    CLEANUP(selection_deinit) Selection selection;
    Error *error = selection_init(&selection, heap, filter);
    if (error)
        return error;
    HeapProvider *provider = heap->provider;
    AUTO_FREE Sum *sums = allocate(heap->roster.groups.count, sizeof *sums);
    size_t count = min_u64(add_up(&selection, sums, total), most ? most : SIZE_MAX);
    for (const Sum *sum = sums; sum < sums + count && progress_step("naming the groups", groups->count, count); sum++) {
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
