#include "census/census.h"

#include "base/hash.h"
#include "base/sort.h"
#include "base/system.h"
#include "census/guarded_graph.h"

enum { FIRST_CAPACITY = 128 };

ALWAYS_INLINE CensusGroup *group_for(const Census *census, StackId stack, const LeakFacts *facts)
{
    for (size_t i = hash_word(facts->leak_class, (uint64_t)stack << 8);; i++) {
        CensusGroup *group = &census->groups[i & (census->capacity - 1)];
        if (group->facts.blocks == 0 || (group->stack == stack && group->facts.leak_class == facts->leak_class &&
                                         group->facts.source == facts->source))
            return group;
    }
}

static COLD bool grow(Census *census)
{
    Census old = *census;
    size_t capacity = max_u64(FIRST_CAPACITY, 4 * old.capacity);
    CensusGroup *groups = old.failed ? NULL : scratch_map(capacity * sizeof *groups);
    if ((census->failed = !groups))
        return false;
    census->groups = groups;
    census->capacity = capacity;
    for (const CensusGroup *group = old.groups; group && group < old.groups + old.capacity; group++)
        if (group->facts.blocks > 0)
            *group_for(census, group->stack, &group->facts) = *group;
    census_deinit(&old);
    return true;
}

static void add(Census *census, StackId stack, Source source, LeakClass leak_class, Range block)
{
    if (unlikely(2 * census->count >= census->capacity) && !grow(census))
        return;
    LeakFacts facts = {leak_class, block.end - block.start, 1, true, source};
    CensusGroup *group = group_for(census, stack, &facts);
    if (group->facts.blocks == 0) {
        *group = (CensusGroup){stack, facts};
        census->count++;
        return;
    }
    group->facts.uniform &= group->facts.bytes == facts.bytes * group->facts.blocks;
    group->facts.bytes += facts.bytes;
    group->facts.blocks++;
}

static bool comes_before(const CensusGroup *a, const CensusGroup *b)
{
    return leak_facts_compare(&a->facts, &b->facts) < 0;
}

static bool put_in_order(Census *census)
{
    for (size_t i = 0, count = 0; i < census->capacity; i++)
        if (census->groups[i].facts.blocks > 0)
            census->groups[count++] = census->groups[i];
    SORT(census->groups, census->count, comes_before)
    return !census->failed;
}

static void add_unjudged(void *census, const LiveBlock *block)
{
    add(census, block->stack, block->source, LEAK_UNJUDGED, block->range);
}

bool census_take(Census *census, const HeapView *view)
{
    *census = (Census){0};
    return view_each_block(view, add_unjudged, census) && put_in_order(census);
}

typedef struct {
    Census *census;
    const uint8_t *marks;
} Judgement;

static void add_judged(void *context, const GraphEntry *entry)
{
    static const LeakClass classes[] = {
        [MARK_REACHABLE] = LEAK_REACHABLE, [MARK_DIRECT] = LEAK_DIRECT, [MARK_INDIRECT] = LEAK_INDIRECT};
    const Judgement *judgement = context;
    if (!(entry->label & LABEL_IN_FLUX))
        add(judgement->census, label_stack(entry->label), label_source(entry->label),
            entry->pinned ? LEAK_UNJUDGED : classes[judgement->marks[entry->block.number]], entry->block.range);
}

bool census_judge(Census *census, const HeapView *view, const RootFinder *finder)
{
    *census = (Census){0};
    GuardedGraph guarded;
    const HeapGraph *graph = &guarded.graph;
    if (!guarded_graph_init(&guarded, view) ||
        !view_each_declared(view, &guarded.directory.mappings, SOURCE_MAPPED, add_unjudged, census))
        return false;
    Marker marker = {graph, finder->words, view->take(view->context, graph->count),
                     view->take(view->context, (graph->count + 1) * sizeof(Range))};
    if (!marker.marks || !marker.pending)
        return false;

    prefer_huge_pages(marker.marks, graph->count);

    for (size_t i = 0; i < min_u64(guarded.directory.alternate_stacks.count, 1 << THREAD_NUMBER_BITS); i++)
        marker_add_roots(&marker, alternate_stack_argument(&guarded.directory, i));
    if (!finder->mark_roots(finder->context, &marker))
        return false;
    marker_finish(&marker);
    graph->each(graph, add_judged, &(Judgement){census, marker.marks});
    return put_in_order(census);
}

void census_deinit(Census *census)
{
    scratch_unmap(census->groups, census->capacity * sizeof *census->groups);
}

void census_totals(const Census *census, LeakFacts totals[SOURCE_COUNT])
{
    for (size_t i = 0; i < census->count; i++)
        leak_facts_add(&totals[census->groups[i].facts.source], &census->groups[i].facts);
}
