#include "census/guarded_graph.h"

#include "base/sort.h"
#include "base/system.h"

typedef struct NumberedSpan {
    SpanView view;
    size_t first_number;
} NumberedSpan;

ALWAYS_INLINE uint64_t head_of(const NumberedSpan *span, size_t slot)
{
    return atomic_load_explicit(&span->view.slots->slots[slot].head, memory_order_relaxed);
}

ALWAYS_INLINE GraphBlock block_of(const Zone *zone, size_t index, const NumberedSpan *span, size_t slot, uint64_t head)
{
    Range range = slot_block(zone, index, &span->view.span, span->view.slots, slot, head);
    return (GraphBlock){range.end - range.start < ZONE_LIMIT ? range : (Range){0}, span->first_number + slot};
}

/* NULL if no slot is there. */
ALWAYS_INLINE const NumberedSpan *locate(const GuardedGraph *guarded, Address address, const Zone **zone, size_t *index,
                                         size_t *slot)
{
    size_t z = address - guarded->zones[0].base >= guarded->zones[0].size;
    *zone = &guarded->zones[z];
    size_t count = (*zone)->size >> SPAN_SHIFT;
    *index = (address - (*zone)->base) >> SPAN_SHIFT;
    bool found = *index < count && span_locate(*zone, &guarded->spans[z][*index].view.span, address, index, slot) &&
                 *index < count && *slot < guarded->spans[z][*index].view.count;
    return found ? &guarded->spans[z][*index] : NULL;
}

static size_t foresee(const HeapGraph *graph, Address address)
{
    const Zone *zone;
    size_t index, slot;
    const NumberedSpan *span = locate((const GuardedGraph *)graph, address, &zone, &index, &slot);
    if (!span)
        return 0;
    __builtin_prefetch(&((const GuardedGraph *)graph)->slacks[span->first_number + slot]);
    return span->first_number + slot;
}

static bool find_outer(const HeapGraph *graph, Address address, GraphBlock *block)
{
    const GuardedGraph *guarded = (const GuardedGraph *)graph;
    size_t index, slot;
    const Zone *zone;
    const NumberedSpan *span = locate(guarded, address, &zone, &index, &slot);
    uint64_t slack = span ? guarded->slacks[span->first_number + slot] : 0;
    uint64_t head = slack ? SLOT_LIVE | slack << SLOT_SLACK_SHIFT : span ? head_of(span, slot) : SLOT_UNUSED;
    if (slot_state(head) != SLOT_LIVE)
        return false;
    *block = block_of(zone, index, span, slot, head);
    return address == block->range.start || range_holds(block->range, address);
}

static bool find(const HeapGraph *graph, Address address, GraphBlock *block)
{
    size_t pooled = graph_nested_after(graph, address);
    if (pooled == graph->nested_count || graph->nested[pooled].start > address)
        return find_outer(graph, address, block);
    *block = (GraphBlock){graph->nested[pooled], ((const GuardedGraph *)graph)->first_pooled + pooled};
    return true;
}

/* The threads that held what was allocated before a fork are gone, with their registers. Those blocks are the parent's
 * to judge, and what they point to is not lost. */
static bool is_inherited(const GuardedGraph *guarded, uint64_t thread)
{
    return thread % (1 << THREAD_NUMBER_BITS) < guarded->directory.first_own_thread;
}

/* A busy block may be in the middle of being resized. */
static void each_in_span(const GuardedGraph *guarded, size_t z, size_t index, GraphVisitor *visit, void *context)
{
    const NumberedSpan *span = &guarded->spans[z][index];
    for (size_t slot = 0; slot < span->view.count; slot++) {
        uint64_t head = head_of(span, slot);
        if (slot_state(head) != SLOT_LIVE && slot_state(head) != SLOT_BUSY)
            continue;
        GraphEntry entry = {block_of(&guarded->zones[z], index, span, slot, head),
                            slot_stack(head) | (slot_state(head) == SLOT_BUSY ? LABEL_IN_FLUX : 0),
                            slot_state(head) == SLOT_BUSY ||
                                is_inherited(guarded, span->view.slots->slots[slot].history)};
        visit(context, &entry);
    }
}

static void each(const HeapGraph *graph, GraphVisitor *visit, void *context)
{
    const GuardedGraph *guarded = (const GuardedGraph *)graph;
    for (size_t z = 0; z < COUNT_OF(guarded->zones); z++)
        for (size_t index = 1; index < guarded->zones[z].size >> SPAN_SHIFT; index++)
            each_in_span(guarded, z, index, visit, context);
    for (size_t i = 0; i < graph->nested_count; i++)
        visit(context, &(GraphEntry){{graph->nested[i], guarded->first_pooled + i},
                                     (uint64_t)SOURCE_POOL << 32 | guarded->pooled[i]->stack,
                                     is_inherited(guarded, guarded->pooled[i]->thread)});
}

static bool number_slots(GuardedGraph *guarded, const HeapView *view, size_t z)
{
    const Zone *zone = &guarded->zones[z];
    size_t count = zone->size >> SPAN_SHIFT;
    NumberedSpan *spans = guarded->spans[z] = view->take(view->context, count * sizeof *spans);
    for (size_t index = 1; spans && index < count; index++) {
        if (!view_span(view, zone, index, true, &spans[index].view))
            return false;
        spans[index].first_number = guarded->graph.count;
        guarded->graph.count += spans[index].view.count;
    }
    guarded->graph.bounds = range_union(guarded->graph.bounds, (Range){zone->base, zone->base + zone->size});
    return spans != NULL;
}

static bool gather_slacks(GuardedGraph *guarded, const HeapView *view)
{
    uint16_t *slacks = guarded->slacks = view->take(view->context, guarded->graph.count * sizeof *slacks);
    prefer_huge_pages(slacks, guarded->graph.count * sizeof *slacks);
    for (size_t index = 1; slacks && index < guarded->zones[0].size >> SPAN_SHIFT; index++) {
        const NumberedSpan *span = &guarded->spans[0][index];
        for (size_t slot = 0; slot < span->view.count; slot++) {
            uint64_t head = head_of(span, slot);
            slacks[span->first_number + slot] =
                (head & (SLOT_STATE_MASK | SLOT_ALIGNMENT_MASK)) == SLOT_LIVE ? (uint16_t)slot_slack(head) : 0;
        }
    }
    return slacks != NULL;
}

static bool starts_before(const Declared *const *a, const Declared *const *b)
{
    return (*a)->start < (*b)->start;
}

static bool number_pooled(GuardedGraph *guarded, const HeapView *view)
{
    const Table *table = &guarded->directory.pooled;
    const Declared *entries;
    if (!view_table(view, table, sizeof *entries, (const void **)&entries))
        return false;
    Range *nested = view->take(view->context, table->count * sizeof *nested);
    const Declared **pooled = guarded->pooled = view->take(view->context, table->count * sizeof(const Declared *));
    if (!nested || !pooled)
        return false;
    size_t count = 0;
    for (size_t i = 0; entries && i < table->count; i++)
        if (entries[i].start && entries[i].size < ZONE_LIMIT)
            pooled[count++] = &entries[i];
    SORT(pooled, count, starts_before)
    HeapGraph *graph = &guarded->graph;
    for (size_t i = 0; i < count; i++) {
        nested[i] = (Range){pooled[i]->start, pooled[i]->start + pooled[i]->size};
        graph->bounds = range_union(graph->bounds, (Range){nested[i].start, nested[i].end + 1});
    }
    guarded->first_pooled = graph->count;
    graph->nested = nested;
    graph->nested_count = count;
    graph->count += count;
    return true;
}

bool guarded_graph_init(GuardedGraph *guarded, const HeapView *view)
{
    *guarded = (GuardedGraph){.graph = {.find = find, .find_outer = find_outer, .foresee = foresee, .each = each}};
    return view_directory(view, &guarded->directory, guarded->zones) && number_slots(guarded, view, 0) &&
           number_slots(guarded, view, 1) && gather_slacks(guarded, view) && number_pooled(guarded, view);
}

static Block look_at(Zone *zone, size_t index, const SpanView *view, size_t slot)
{
    Span shape = view->span;
    shape.slot_count = shape.kind == SPAN_LARGE ? 0 : (uint16_t)view->count;
    return block_in_slots(zone, (uint32_t)index, &shape, (SpanSlots *)view->slots, (uint32_t)slot);
}

bool guarded_graph_block_at(GuardedGraph *guarded, Address address, Block *block)
{
    const Zone *zone;
    size_t index, slot;
    const NumberedSpan *span = locate(guarded, address, &zone, &index, &slot);
    if (span)
        *block = look_at(&guarded->zones[zone->paged], index, &span->view, slot);
    return span != NULL;
}

bool guarded_graph_first_block(GuardedGraph *guarded, Zone *zone, size_t span, Block *block)
{
    const SpanView *view = &guarded->spans[zone->paged][span].view;
    if (view->count > 0)
        *block = look_at(zone, span, view, 0);
    return view->count > 0;
}
