/* The references in objects. */
#include "heap/managed/state.h"

#include "base/progress.h"
#include "heap/digraph.h"

/* Looking a value up misses the cache. So that the misses overlap, values wait until there are this many. */
enum { BATCH = 256 };

typedef struct {
    ManagedHeap *heap;
    bool is_special;
    ReferenceVisitor *visit;
    void *context;
} Scan;

ALWAYS_INLINE void scan_slots(void *context, Range slots)
{
    const Scan *scan = context;
    for (Address slot = slots.start; slot < slots.end; slot += WORD_BYTES) {
        Address value = managed_word(scan->heap, slot, slots.end);
        if (value && (likely(!scan->is_special) || index_find(&scan->heap->static_slots, slot) == NOT_INDEXED))
            scan->visit(scan->context, slot, value);
    }
}

static void scan_dependents(const Scan *scan, Address object)
{
    const Dependency *all = scan->heap->dependencies.items;
    size_t low = 0, count = scan->heap->dependencies.count;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].object >= object)
            high = middle;
        else
            low = middle + 1;
    }
    for (; low < count && all[low].object == object; low++)
        scan->visit(scan->context, 0, all[low].dependent);
}

void managed_need_pattern(ManagedHeap *heap, HeapType *type)
{
    if (!type->has_pattern)
        type->pattern = reference_pattern_read(heap->runtime, type->type);
    type->has_pattern = true;
}

ALWAYS_INLINE void scan_object(ManagedHeap *heap, const GraphBlock *block, ReferenceVisitor *visit, void *context)
{
    HeapType *type = &heap->types.items[managed_shape(heap, block->number)->type];
    if (unlikely(!type->has_pattern))
        managed_need_pattern(heap, type);
    Scan scan = {heap, heap->objects.items[block->number] & OBJECT_IS_SPECIAL, visit, context};
    pattern_each_run(&type->pattern, block->range, scan_slots, &scan);
    if (unlikely(type->pattern.loader))
        visit(context, 0, type->pattern.loader);
    if (unlikely(scan.is_special))
        scan_dependents(&(Scan){heap, true, visit, context}, block->range.start);
}

void managed_each_reference(HeapProvider *provider, const GraphBlock *block, ReferenceVisitor *visit, void *context)
{
    scan_object((ManagedHeap *)provider, block, visit, context);
}

typedef struct {
    ManagedHeap *heap;
    EdgeVisitor *visit;
    void *context;
    uint32_t from;
    size_t count;
    BlockEdge edges[BATCH];
    struct {
        const Strip *strip;
        Address value;
        uint64_t bit;
    } targets[BATCH];
} Batch;

static NOINLINE void flush(Batch *batch)
{
    const HeapGraph *graph = &batch->heap->graph;
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const Strip *strip = batch->targets[i].strip;
        uint64_t bit = batch->targets[i].bit;
        GraphBlock block;
        if (likely(strip->starts & bit))
            block.number = strip->before + count_bits(strip->starts & (bit - 1));
        else if (!graph->find(graph, batch->targets[i].value, &block))
            continue;
        batch->edges[kept++] = (BlockEdge){batch->edges[i].from, (uint32_t)block.number};
    }
    batch->visit(batch->context, batch->edges, kept);
    batch->count = 0;
}

ALWAYS_INLINE void add_value(void *context, Address slot, Address value)
{
    (void)slot;
    Batch *batch = context;
    const RegionIndex *region = region_at(batch->heap, value);
    if (unlikely(!region))
        return;
    size_t word = (value - region->objects.start) / WORD_BYTES, at = batch->count++;
    __builtin_prefetch(batch->targets[at].strip = &region->strips[word / WORDS_IN_STRIP]);
    batch->targets[at].value = value;
    batch->targets[at].bit = 1UL << word % WORDS_IN_STRIP;
    batch->edges[at].from = batch->from;
    if (unlikely(batch->count == BATCH))
        flush(batch);
}

/* It works on a copy of the heap's state, which remembers the latest page and regions. */
void managed_each_edge(const HeapProvider *provider, Range numbers, WordSource words, EdgeVisitor *visit, void *context)
{
    ManagedHeap heap = *(const ManagedHeap *)provider;
    heap.words = words;
    heap.held = (Range){0};
    Batch batch = {&heap, visit, context, .from = (uint32_t)numbers.start};
    ObjectCursor cursor = object_cursor_at(&heap, numbers.start);
    for (; batch.from < numbers.end && KEEP_GOING("finding references", batch.from, numbers.end); batch.from++) {
        Address start = object_cursor_next(&cursor);
        scan_object(&heap, &(GraphBlock){{start, start + managed_shape(&heap, batch.from)->size}, batch.from},
                    add_value, &batch);
    }
    flush(&batch);
}
