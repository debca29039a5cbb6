#include "heap/heap.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/progress.h"
#include "base/system.h"
#include "base/text.h"
#include "dotnet/gc.h"
#include "dotnet/gc_roots.h"
#include "heap/state.h"
#include "target/core.h"

/* The first whose heap is there serves. */
static const struct {
    HeapChoice kind;
    HeapOpener *open;
} providers[] = {
    {HEAP_MANAGED, managed_provider_open},
    {HEAP_NATIVE, guarded_provider_open},
    {HEAP_NATIVE, glibc_provider_open},
};

/* createdump leaves out the anonymous mapping that holds the end of a library's .bss. */
static bool lacks_static_data(const Scene *scene)
{
    VECTOR_EACH (layout, &scene->modules.layouts)
        if (!mappings_find(&scene->mappings, layout->range.end - 1))
            return true;
    return false;
}

static Error *open_provider(Heap *heap, HeapChoice choice)
{
    Error *error = NULL;
    for (size_t i = 0; i < COUNT_OF(providers) && !error && !heap->provider; i++)
        if (choice == providers[i].kind)
            error = providers[i].open(heap->subject, word_cache_source(heap->cache), &heap->provider);
    if (error || (error = progress_error()))
        return error;
    if (!heap->provider)
        return error_create(0, "neither the guarded heap nor glibc's was found in the target");
    roster_init(&heap->roster, heap->provider);
    const Core *core = target_core(heap->subject->target);
    if (core && core->truncated)
        heap_provider_falls_short(heap->provider, "the core is truncated");
    if (core && choice == HEAP_NATIVE && !heap->provider->why_unjudged && lacks_static_data(&heap->subject->scene))
        heap->provider->why_unjudged = "the core lacks static data of some libraries, as those of createdump do";
    if (core && choice == HEAP_NATIVE && !heap->provider->why_unjudged && core->outer_roots.withheld_bytes)
        heap->provider->why_unjudged = "the program keeps some of its memory out of cores, with MADV_DONTDUMP";
    return heap->provider->graph->count < NO_NODE / 2
               ? NULL
               : error_create(0, "the heap is damaged, or has more than 2 billion blocks");
}

Error *heap_open(Subject *subject, HeapChoice choice, Heap **heap)
{
    *(*heap = NEW(Heap)) =
        (Heap){subject, subject->moment, .cache = word_cache_create(subject->target, &subject->scene.mappings)};
    if (choice == HEAP_MANAGED)
        word_cache_keep_nothing((*heap)->cache);
    Error *error = open_provider(*heap, choice);
    if (error)
        heap_close(heap);
    return error;
}

typedef struct {
    SubjectWork *work;
    void *context;
    uint64_t start;
    useconds_t rest; /* before the next try; 0 once the work has been done */
} Attempt;

/* Malloc is left within microseconds, while a collection takes long. */
static Error *work_unless_in_flux(Subject *subject, void *context)
{
    enum { PATIENCE_NANOSECONDS = NANOSECONDS / 2, COLLECTION_MICROSECONDS = 50000, MALLOC_MICROSECONDS = 2000 };
    Attempt *attempt = context;
    Runtime *runtime;
    Error *failure = subject->scene.runtime ? subject_runtime(subject, &runtime) : NULL;
    bool may_retry = subject->stop && system_nanoseconds(CLOCK_MONOTONIC) - attempt->start < PATIENCE_NANOSECONDS;
    attempt->rest = !may_retry                                                        ? 0
                    : subject->scene.runtime && !failure && gc_is_collecting(runtime) ? COLLECTION_MICROSECONDS
                    : glibc_seems_busy(subject)                                       ? MALLOC_MICROSECONDS
                                                                                      : 0;
    error_destroy(failure);
    return attempt->rest ? progress_error() : attempt->work(subject, attempt->context);
}

/* Finding the types that have statics takes thousands of questions. */
static bool foresee_statics(Subject *subject)
{
    Runtime *runtime = subject->scene.runtime;
    if (!runtime)
        return false;
    runtime_forget(runtime);
    Error *error = runtime_ready(runtime);
    if (!error)
        gc_learn_static_types(runtime);
    error_destroy(error);
    return !error;
}

/* The process gets several times as long to run as each try has taken from it. */
Error *heap_hold(Subject *subject, HeapPurpose purpose, SubjectWork *work, void *context)
{
    if (subject->is_still)
        return subject_hold(subject, work, context);
    bool keeps_types = purpose == HEAP_FOR_REFERENCES && foresee_statics(subject);
    Attempt attempt = {work, context, system_nanoseconds(CLOCK_MONOTONIC), 0};
    for (;;) {
        if (keeps_types && subject->scene.runtime)
            runtime_keep_types_once(subject->scene.runtime);
        Error *error = subject_hold(subject, work_unless_in_flux, &attempt);
        if (error || !attempt.rest)
            return error;
        usleep((useconds_t)max_u64(attempt.rest, min_u64(4 * subject->pause / 1000, 100000)));
    }
}

void heap_close(Heap **heap)
{
    Heap *closing = *heap;
    if (!closing)
        return;
    free(closing->weights);
    dominator_tree_deinit(&closing->owners);
    free(closing->marks);
    digraph_deinit(&closing->reverse);
    links_deinit(&closing->links);
    roster_deinit(&closing->roster);
    root_places_deinit(&closing->places);
    if (closing->provider)
        closing->provider->close(closing->provider);
    if (closing->has_copy)
        target_drop_copy(closing->subject->target);
    word_cache_destroy(&closing->cache);
    free(closing);
    *heap = NULL;
}

uint64_t heap_moment(const Heap *heap)
{
    return heap->moment;
}

HeapProvider *heap_provider(Heap *heap)
{
    return heap->provider;
}

static void need_places(Heap *heap)
{
    if (!heap->has_places && !heap->provider->each_root)
        root_places_find(&heap->places, heap->subject, heap->provider);
    heap->has_places = true;
}

static void keep_block(void *cache, const GraphEntry *entry)
{
    if (KEEP_GOING("copying the heap", entry->block.number, 0) && !progress_is_cancelled())
        word_cache_keep(cache, entry->block.range);
}

static void keep_first_word(void *cache, const GraphEntry *entry)
{
    word_cache_keep(cache, (Range){entry->block.range.start, entry->block.range.start + 1});
}

static bool copy_pointers(Heap *heap, HeapPurpose purpose)
{
    if (purpose == HEAP_FOR_REFERENCES)
        need_places(heap);
    VECTOR_EACH (area, &heap->places.areas)
        if (progress_step("copying the roots", 0, 0))
            word_cache_keep(heap->cache, area->range);
    heap->provider->graph->each(heap->provider->graph, purpose == HEAP_FOR_LISTING ? keep_first_word : keep_block,
                                heap->cache);
    return word_cache_is_whole(heap->cache);
}

static void ignore_root(void *context, const HeapRoot *root, Address value)
{
    (void)context, (void)root, (void)value;
}

/* A precise provider reads lengths and flags to find references, so its areas are copied whole. */
static bool copy_areas(Heap *heap)
{
    RangeList ranges = {0};
    heap->provider->each_root(heap->provider, ignore_root, NULL);
    VECTOR_EACH (area, &heap->provider->areas) {
        Range range = {
            max_u64(align_down(area->range.start, PAGE_BYTES), ranges.count ? ranges.items[ranges.count - 1].end : 0),
            align_up(area->range.end - area->free_at_end, PAGE_BYTES)};
        if (area->blocks > 0 && range.start < range.end)
            *VECTOR_ADD(&ranges) = range;
    }
    heap->has_copy = true;
    bool fits = target_copy(heap->subject->target, &ranges);
    free(ranges.items);
    return fits;
}

void heaps_release_subject(Subject *subject, Heap *const *heaps, size_t count, HeapPurpose purpose)
{
    if (!subject->stop || subject->is_pinned || subject->keepers)
        return;
    for (Heap *const *heap = heaps; heap < heaps + count; heap++) {
        bool fits = !*heap || ((*heap)->provider->each_root ? purpose == HEAP_FOR_LISTING || copy_areas(*heap)
                                                            : copy_pointers(*heap, purpose));
        if (!fits || progress_is_cancelled())
            return;
    }
    for (Heap *const *heap = heaps; heap < heaps + count; heap++) {
        if (!*heap)
            continue;
        word_cache_freeze((*heap)->cache);
        (*heap)->is_only_listed = purpose == HEAP_FOR_LISTING;
    }
    subject_release(subject);
}

Error *heap_verify(Heap *heap)
{
    if (!heap->is_verified && heap->provider->verify)
        heap->provider->verify(heap->provider);
    heap->is_verified = !progress_is_cancelled();
    return progress_error();
}

bool heap_explain(Heap *heap, Address address, BlockReport *report)
{
    *report = (BlockReport){0};
    if (!heap->provider->explain(heap->provider, address, report))
        return false;
    if (report->state == BLOCK_IN_USE && !report->type && !heap->provider->each_reference)
        report->type = block_vtable_type(&heap->subject->scene, word_cache_pointers(heap->cache), report->range);
    return true;
}

Error *heap_need_roster(Heap *heap)
{
    return roster_take(&heap->roster, &heap->subject->scene, word_cache_pointers(heap->cache));
}

static Error *need_single_blocks(Heap *heap)
{
    return heap->provider->numbered ? NULL : heap_need_roster(heap);
}

Error *heap_need_links(Heap *heap)
{
    if (heap->is_only_listed)
        return error_create(0, "the process has gone on since its blocks were listed; ask again");
    Error *error = need_single_blocks(heap);
    if (error || heap->links.roster)
        return error;
    need_places(heap);
    error = links_find(&heap->links, &heap->roster, &heap->subject->scene, &heap->places, heap->cache);
    if (error)
        links_deinit(&heap->links);
    return error;
}

Error *heap_need_reverse(Heap *heap)
{
    Error *error = heap_need_links(heap);
    if (error || heap->reverse.count)
        return error;
    heap->reverse = digraph_reverse(&heap->links.forward);
    if ((error = progress_error()))
        digraph_deinit(&heap->reverse);
    return error;
}

Error *heap_node_at(Heap *heap, Address address, Node *node)
{
    Node targets[2];
    Error *error = need_single_blocks(heap);
    if (error)
        return error;
    if (!links_targets(&heap->roster, address, targets))
        return error_create(0, "no block in use holds 0x%lx; 'whatis %lx' tells what is there", address, address);
    *node = targets[0];
    return NULL;
}

char *heap_root_describe(const HeapRoot *root)
{
    AUTO_FREE char *thread = root->tid ? format_text(" of thread %d", root->tid) : NULL;
    if (root->name && thread && text_equal(root->kind, root_kind_name(ROOT_STACK)))
        return format_text("%s%s, in %s", root->kind, thread, root->name);
    return format_text("%s%s%s%s", root->kind, root->name ? " " : "", root->name ? root->name : "",
                       thread ? thread : "");
}
