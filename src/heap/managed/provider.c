/* The heap of .NET's garbage collector. As in SOS, an object's size counts the header of the next one. */
#include "heap/managed/state.h"

#include <stdlib.h>

#include "base/progress.h"
#include "dotnet/objects.h"

enum { MAX_BAD_REFERENCES = 100 };

static ManagedHeap *heap_of(const HeapGraph *graph)
{
    return (ManagedHeap *)((const char *)graph - offsetof(ManagedHeap, graph));
}

bool managed_find(ManagedHeap *heap, Address address, GraphBlock *block)
{
    const RegionIndex *region = region_at(heap, address);
    if (!region)
        return false;
    size_t word = (address - region->objects.start) / WORD_BYTES, strip = word / WORDS_IN_STRIP;
    uint64_t starts = region->strips[strip].starts & UINT64_MAX >> (WORDS_IN_STRIP - 1 - word % WORDS_IN_STRIP);
    while (unlikely(!starts) && strip > 0)
        starts = region->strips[--strip].starts;
    if (!starts)
        return false;
    Address start = region->objects.start + (strip * WORDS_IN_STRIP + log2_floor(starts)) * WORD_BYTES;
    block->number = region->strips[strip].before + count_bits(starts) - 1;
    block->range = (Range){start, start + managed_shape(heap, block->number)->size};
    return address < block->range.end;
}

/* Both searches are for the last that has no more objects before it than this one has. */
ObjectCursor object_cursor_at(const ManagedHeap *heap, size_t number)
{
    if (number >= heap->graph.count)
        return (ObjectCursor){0};
    const RegionIndex *region = heap->regions.items;
    for (size_t count = heap->regions.count; count > 1; count -= count / 2)
        region += region[count / 2].strips->before <= number ? count / 2 : 0;
    const Strip *strip = region->strips;
    for (size_t count = strips_for(region->objects); count > 1; count -= count / 2)
        strip += strip[count / 2].before <= number ? count / 2 : 0;
    ObjectCursor cursor = {region + 1, heap->regions.items + heap->regions.count, strip + 1,
                           region->objects.start + (size_t)(strip - region->strips) * WORDS_IN_STRIP * WORD_BYTES,
                           strip->starts};
    for (size_t earlier = strip->before; earlier < number; earlier++)
        object_cursor_next(&cursor);
    return cursor;
}

static bool find(const HeapGraph *graph, Address address, GraphBlock *block)
{
    return managed_find(heap_of(graph), address, block) && !managed_shape(heap_of(graph), block->number)->is_free;
}

static void each_sort(HeapProvider *provider, SortVisitor *visit, void *context)
{
    const ManagedHeap *heap = (const ManagedHeap *)provider;
    VECTOR_EACH (shape, &heap->shapes)
        if (shape->count > 0)
            visit(context,
                  &(GraphEntry){.block.range = {shape->first, shape->first + shape->size},
                                .label = heap->types.items[shape->type].type->address},
                  shape->count);
}

static size_t foresee(const HeapGraph *graph, Address address)
{
    const RegionIndex *region = region_at(heap_of(graph), address);
    if (region)
        __builtin_prefetch(&region->strips[(address - region->objects.start) / WORD_BYTES / WORDS_IN_STRIP]);
    return 0;
}

ALWAYS_INLINE GraphEntry entry_of(const ManagedHeap *heap, size_t number, Address start)
{
    const Shape *shape = managed_shape(heap, number);
    return (GraphEntry){{{start, start + shape->size}, number}, .label = heap->types.items[shape->type].type->address};
}

static GraphEntry numbered(const HeapProvider *provider, size_t number)
{
    const ManagedHeap *heap = (const ManagedHeap *)provider;
    ObjectCursor cursor = object_cursor_at(heap, number);
    return entry_of(heap, number, object_cursor_next(&cursor));
}

static void each(const HeapGraph *graph, GraphVisitor *visit, void *context)
{
    const ManagedHeap *heap = heap_of(graph);
    ObjectCursor cursor = object_cursor_at(heap, 0);
    for (size_t number = 0, start; (start = object_cursor_next(&cursor)); number++) {
        GraphEntry entry = entry_of(heap, number, start);
        visit(context, &entry);
    }
}

static char *label_name(HeapProvider *provider, uint64_t label)
{
    Runtime *runtime = ((ManagedHeap *)provider)->runtime;
    ManagedType *type = type_at(runtime, label);
    return type ? copy_text(type_name(runtime, type)) : NULL;
}

static char *slot_name(HeapProvider *provider, Address block, Address slot)
{
    return object_path_to(((ManagedHeap *)provider)->runtime, block, slot);
}

static void each_root(HeapProvider *provider, RootVisitor *visit, void *context)
{
    ManagedHeap *heap = (ManagedHeap *)provider;
    VECTOR_EACH (type, &heap->types) /* a collectible one may not outlast the pause */
        managed_need_pattern(heap, type);
    managed_need_roots(heap);
    VECTOR_EACH (root, &heap->roots)
        visit(context, &root->root, root->value);
}

static bool explain(HeapProvider *provider, Address address, BlockReport *report)
{
    ManagedHeap *heap = (ManagedHeap *)provider;
    const GcRegion *region = gc_region_at(&heap->layout, address);
    GraphBlock block;
    if (!region)
        return false;
    const char *title = generation_names[region->generation].title;
    *report = (BlockReport){BLOCK_NONE,
                            .remark = format_text("in %s%s", region->generation > GENERATION_2 ? "the " : "", title)};
    if (!managed_find(heap, address, &block))
        return true;
    const Shape *shape = managed_shape(heap, block.number);
    report->state = shape->is_free ? BLOCK_FREE : BLOCK_IN_USE;
    report->range = block.range;
    report->is_exact = true;
    report->type = shape->is_free ? NULL : label_name(provider, heap->types.items[shape->type].type->address);
    return true;
}

typedef struct {
    ManagedHeap *heap;
    Range object;
} Verification;

static void verify_reference(void *context, Address slot, Address value)
{
    const Verification *verification = context;
    ManagedHeap *heap = verification->heap;
    GraphBlock block;
    if (!slot || (find(&heap->graph, value, &block) && block.range.start == value))
        return;
    Address object = verification->object.start;
    *VECTOR_ADD(&heap->provider.damage) = (HeapDamage){
        slot, verification->object,
        format_text("the object at 0x%lx refers at +0x%lx to 0x%lx, where no object is", object, slot - object, value),
        false};
}

static void verify_object(void *context, const GraphEntry *entry)
{
    ManagedHeap *heap = context;
    if (heap->provider.damage.count < MAX_BAD_REFERENCES && !progress_is_cancelled())
        managed_each_reference(&heap->provider, &entry->block, verify_reference,
                               &(Verification){heap, entry->block.range});
}

/* Where objects are missing, a sound reference would look bad. So would one from garbage to what has been swept. */
static void verify(HeapProvider *provider)
{
    ManagedHeap *heap = (ManagedHeap *)provider;
    if (heap->layout.is_sweeping)
        text_list_add_once(&provider->notes,
                           copy_text("references were not verified, as a collection is under way in the background"));
    if (provider->why_partial || provider->damage.count > 0 || heap->layout.is_sweeping)
        return;
    each(&heap->graph, verify_object, heap);
    provider->checks = "the type and size of every object, and every reference in them";
}

static void close_provider(HeapProvider *provider)
{
    ManagedHeap *heap = (ManagedHeap *)provider;
    heap_provider_deinit(provider);
    managed_drop_roots(heap);
    VECTOR_EACH (type, &heap->types)
        free(type->pattern.runs.items);
    VECTOR_EACH (doubt, &heap->doubts)
        heap_damage_deinit(doubt);
    free(heap->doubts.items);
    free(heap->strips);
    index_deinit(&heap->rare_shapes);
    gc_layout_deinit(&heap->layout);
    free(heap->types.items);
    free(heap->shapes.items);
    free(heap->objects.items);
    free(heap->regions.items);
    free(heap->roots.items);
    free(heap->dependencies.items);
    free(heap);
}

const GcLayout *managed_layout(const HeapProvider *provider)
{
    return provider->close == close_provider ? &((const ManagedHeap *)provider)->layout : NULL;
}

size_t managed_doubts(const HeapProvider *provider, const HeapDamage **doubts)
{
    const ManagedHeap *heap = (const ManagedHeap *)provider;
    *doubts = heap->doubts.items;
    return heap->doubts.count;
}

uint32_t managed_header(HeapProvider *provider, Address object)
{
    return (uint32_t)(managed_word((ManagedHeap *)provider, object - WORD_BYTES, object) >> 32);
}

static Error *read_heap(ManagedHeap *heap)
{
    Error *error = subject_runtime(heap->subject, &heap->runtime);
    if (error || (error = gc_layout_read(heap->runtime, &heap->layout)))
        return error;
    heap->provider.free_label = heap->runtime->globals.free;
    if (heap->layout.is_collecting) {
        *VECTOR_ADD(&heap->provider.notes) = copy_text(HEAP_IN_FLUX);
        heap_provider_falls_short(&heap->provider, "a garbage collection is under way");
    }
    managed_walk(heap);
    return dac_failure(heap->runtime->dac) ? error_create(0, "%s", dac_failure(heap->runtime->dac)) : progress_error();
}

Error *managed_provider_open(Subject *subject, WordSource words, HeapProvider **provider)
{
    ManagedHeap *heap = NEW(ManagedHeap);
    *heap = (ManagedHeap){.provider = {.name = MANAGED_HEAP_NAME,
                                       .graph = &heap->graph,
                                       .label_name = label_name,
                                       .each_reference = managed_each_reference,
                                       .each_root = each_root,
                                       .slot_name = slot_name,
                                       .each_edge = managed_each_edge,
                                       .each_sort = each_sort,
                                       .numbered = numbered,
                                       .explain = explain,
                                       .verify = verify,
                                       .checks = "the type and size of each object that could be walked",
                                       .close = close_provider},
                          .graph = {.find = find, .foresee = foresee, .each = each},
                          .subject = subject,
                          .words = words};
    Error *error = read_heap(heap);
    *provider = error ? NULL : &heap->provider;
    if (error)
        close_provider(&heap->provider);
    return error;
}
