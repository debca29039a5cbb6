/* The heap of glibc's malloc. A block's number is that of its chunk, so free chunks leave gaps. */
#include "heap/glibc/state.h"

#include <stdlib.h>

#include "base/progress.h"
#include "heap/glibc/flux.h"
#include "heap/glibc/identity.h"
#include "heap/glibc/lists.h"
#include "heap/glibc/stretches.h"
#include "heap/glibc/tcache.h"
#include "target/core.h"

static const struct {
    BlockState state;
    const char *remark;
} kinds[] = {
    [CHUNK_USED] = {BLOCK_IN_USE, NULL},
    [CHUNK_BINNED] = {BLOCK_FREE, "in a bin"},
    [CHUNK_FAST] = {BLOCK_FREE, "in a fast bin"},
    [CHUNK_CACHED] = {BLOCK_FREE, "in a tcache"},
    [CHUNK_TOP] = {BLOCK_FREE, "at the top of its arena"},
    [CHUNK_TCACHE] = {BLOCK_NONE, "a thread's tcache, which is malloc's own"},
    [CHUNK_FENCE] = {BLOCK_NONE, "malloc's fence at the end of a heap"},
    [CHUNK_UNKNOWN] = {BLOCK_NONE, "in a part of the heap that could not be walked"},
};

static const GlibcHeap *heap_of(const HeapGraph *graph)
{
    return (const GlibcHeap *)((const char *)graph - offsetof(GlibcHeap, graph));
}

/* The first word of a header belongs to the chunk before it. */
ALWAYS_INLINE bool find_owner(const GlibcHeap *heap, Address address, Chunk *chunk)
{
    return chunks_find(&heap->chunks, address - SIZE_OFFSET, chunk);
}

static bool is_bare_top(const GlibcHeap *heap, Address address)
{
    VECTOR_EACH (top, &heap->bare_tops)
        if (*top == address)
            return true;
    return false;
}

static bool find(const HeapGraph *graph, Address address, GraphBlock *block)
{
    const GlibcHeap *heap = heap_of(graph);
    Chunk chunk;
    if (!find_owner(heap, address, &chunk) || chunk_kind(chunk) != CHUNK_USED)
        return false;
    *block = (GraphBlock){chunk_block(chunk), chunk.run->first_number + chunk.place};
    return range_holds(block->range, address) &&
           !(unlikely(chunk.place + 2 == chunk.run->entries.count) && is_bare_top(heap, address));
}

static size_t foresee(const HeapGraph *graph, Address address)
{
    return chunks_foresee(&heap_of(graph)->chunks, address);
}

static void each(const HeapGraph *graph, GraphVisitor *visit, void *context)
{
    VECTOR_EACH (run, &heap_of(graph)->chunks.runs)
        for (Chunk chunk = {run, 0}; chunk.place < run->entries.count; chunk.place++)
            if (chunk_kind(chunk) == CHUNK_USED)
                visit(context, &(GraphEntry){.block = {chunk_block(chunk), run->first_number + chunk.place}});
}

static bool explain(HeapProvider *provider, Address address, BlockReport *report)
{
    const GlibcHeap *heap = (const GlibcHeap *)provider;
    Chunk chunk;
    if (!ranges_find(provider->own_memory.items, provider->own_memory.count, sizeof(Range), address))
        return false;
    if (!(find_owner(heap, address, &chunk) && address < chunk_block(chunk).end) &&
        !chunks_find(&heap->chunks, address, &chunk)) {
        *report = (BlockReport){.state = BLOCK_NONE, .remark = copy_text("malloc's own bookkeeping")};
        return true;
    }
    *report = (BlockReport){.state = kinds[chunk_kind(chunk)].state};
    report->range = report->state == BLOCK_NONE ? (Range){0} : chunk_block(chunk);
    report->remark = copy_text(chunk.run->is_mapped && report->state == BLOCK_IN_USE ? "in a mapping of its own"
                                                                                     : kinds[chunk_kind(chunk)].remark);
    return true;
}

static void verify(HeapProvider *provider)
{
    lists_verify_bins((GlibcHeap *)provider);
}

static void close_provider(HeapProvider *provider)
{
    GlibcHeap *heap = (GlibcHeap *)provider;
    heap_provider_deinit(provider);
    chunks_deinit(&heap->chunks);
    free(heap->arenas.items);
    free(heap->threads_in_malloc.items);
    free(heap->stretches.items);
    free(heap->tcache_sized.items);
    free(heap->bare_tops.items);
    free(heap);
}

static void count_chunks(HeapArea *area, const ChunkRun *run)
{
    for (Chunk chunk = {run, 0}; chunk.place < run->entries.count; chunk.place++) {
        ChunkKind kind = chunk_kind(chunk);
        uint64_t size = chunk_size(chunk);
        if (likely(kind == CHUNK_USED)) {
            area->blocks++;
            area->bytes += size - (run->is_mapped ? HEADER_BYTES : SIZE_OFFSET);
        } else if (kinds[kind].state == BLOCK_FREE) {
            area->free_blocks++;
            area->free_bytes += size;
            area->largest_free = max_u64(area->largest_free, size);
            area->free_at_end = kind == CHUNK_TOP ? size : 0;
        }
    }
}

static void list_areas(GlibcHeap *heap)
{
    const ChunkRun *runs = heap->chunks.runs.items;
    size_t next = 0;
    VECTOR_EACH (stretch, &heap->stretches) {
        HeapArea *area = VECTOR_ADD(&heap->provider.areas);
        area->range = *VECTOR_ADD(&heap->provider.own_memory) = stretch->range;
        area->name = !stretch->arena ? copy_text("mmapped")
                     : stretch->arena == heap->arenas.items
                         ? copy_text("main arena")
                         : format_text("arena %ld", heap->arenas.items + heap->arenas.count - stretch->arena);
        for (; next < heap->chunks.runs.count && runs[next].range.start < stretch->range.end; next++)
            count_chunks(area, &runs[next]);
        heap->graph.bounds = range_union(heap->graph.bounds, stretch->range);
    }
    *VECTOR_ADD(&heap->provider.own_memory) = heap->arenas.items->state;
    ranges_sort(heap->provider.own_memory.items, heap->provider.own_memory.count, sizeof(Range));
}

/* Malloc leaves the address of the top in registers and stacks, and that is also the last word of the block before it.
 * If nothing has been written there, it is not taken for a pointer to that block. */
static void list_bare_tops(GlibcHeap *heap)
{
    VECTOR_EACH (arena, &heap->arenas)
        if (glibc_word(heap, arena->top) == 0)
            *VECTOR_ADD(&heap->bare_tops) = arena->top;
}

/* What looks like damage in a later version may be its new ways. */
static Error *check_result(GlibcHeap *heap)
{
    const Arena *main_arena = heap->arenas.items;
    if (heap->version > NEWEST_GLIBC && (heap->provider.damage.count > 0 || heap->provider.notes.count > 0))
        return error_create(0, "cannot read the heap of glibc 2.%u; the versions from 2.%d to 2.%d are known",
                            heap->version, OLDEST_GLIBC, NEWEST_GLIBC);
    if (heap->version > NEWEST_GLIBC) {
        *VECTOR_ADD(&heap->provider.notes) =
            format_text("glibc 2.%u is newer than inquest; its heap reads like that of "
                        "2.%d, but some free blocks may be counted as in use",
                        heap->version, NEWEST_GLIBC);
        heap->provider.why_unjudged = "this version of glibc is newer than inquest";
    }
    const Core *core = target_core(heap->subject->target);
    if (core && main_arena->system_bytes &&
        !glibc_peek(heap, align_up(heap->first_break, CHUNK_ALIGNMENT) + SIZE_OFFSET) &&
        !glibc_peek(heap, main_arena->top + SIZE_OFFSET))
        return error_create(0, "cannot read the heap: %s",
                            core->truncated ? "the core is truncated" : "this core does not hold it; take a full dump");
    return progress_error();
}

static Error *read_heap(GlibcHeap *heap)
{
    flux_assess(heap);
    stretches_find(heap);
    tcaches_take(heap);
    lists_take_fast_bins(heap);
    list_areas(heap);
    list_bare_tops(heap);
    heap->graph.count = heap->chunks.count;
    return check_result(heap);
}

Error *glibc_provider_open(Subject *subject, WordSource words, HeapProvider **provider)
{
    GlibcHeap *heap = NEW(GlibcHeap);
    *heap = (GlibcHeap){
        .provider = {.name = "glibc malloc",
                     .graph = &heap->graph,
                     .explain = explain,
                     .verify = verify,
                     .checks = "the header of every chunk and the lists of free ones, but not what blocks hold",
                     .close = close_provider},
        .graph = {.find = find, .foresee = foresee, .each = each},
        .subject = subject,
        .words = words};
    Error *error = identity_establish(heap);
    bool is_there = !error && heap->module && !(error = read_heap(heap));
    *provider = is_there ? &heap->provider : NULL;
    if (!is_there)
        close_provider(&heap->provider);
    return error;
}
