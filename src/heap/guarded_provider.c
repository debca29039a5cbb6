/* The guarded heap as a provider. A label is the stack that allocated a block. */
#include <stdlib.h>

#include "base/text.h"
#include "heap/guarded_bytes.h"
#include "symbols/demangle.h"

enum { NAMED_CALLERS = 3, NAMING_FRAMES = 12 };

typedef struct {
    HeapProvider provider;
    GuardedHeap *heap;
    GuardedBlocks blocks;
    bool verified;
} GuardedProvider;

static GuardedBlocks *blocks_of(HeapProvider *provider)
{
    return &((GuardedProvider *)provider)->blocks;
}

static void write_caller(Writer *writer, const Frame *frame, bool first)
{
    AUTO_FREE char *function = frame->function ? clean_function_name(frame->function) : NULL;
    writer_text(writer, first ? "" : " < ");
    if (function)
        writer_text(writer, function);
    else if (frame->module)
        writer_format(writer, "%s+0x%lx", path_basename(frame->module), frame->offset);
    else
        writer_format(writer, "0x%lx", frame->address);
    if (first && frame->file && frame->line)
        writer_format(writer, " (%s:%u)", path_basename(frame->file), frame->line);
}

static size_t write_callers(Writer *writer, const CallStack *stack, bool own_only)
{
    size_t count = 0;
    VECTOR_EACH (frame, &stack->frames) {
        bool wanted = !frame_is_replaced(frame) && !(own_only && frame_is_system(frame));
        if (wanted && count < NAMED_CALLERS)
            write_caller(writer, frame, count++ == 0);
        if (count > 0 && frame->function && text_equal(frame->function, "main"))
            break;
    }
    return count;
}

/* A block that only libc and the loader know of would otherwise be named after _start. */
static bool has_own_frame(const CallStack *stack)
{
    VECTOR_EACH (frame, &stack->frames)
        if (!frame_is_replaced(frame) && !frame_is_system(frame))
            return !frame->function || !text_equal(frame->function, "_start");
    return false;
}

/* "node_new (tree.c:41) < parse_query < main" */
static char *name_label(HeapProvider *provider, uint64_t label)
{
    if (label & LABEL_IN_FLUX)
        return copy_text("(being allocated or freed)");
    CLEANUP(call_stack_deinit)
    CallStack stack = guarded_blocks_stack(blocks_of(provider), label_stack(label), 0, NAMING_FRAMES, NULL);
    char name[KIB];
    Writer writer = WRITER_OVER(name);
    return copy_text(write_callers(&writer, &stack, has_own_frame(&stack)) ? name : "(an unknown stack)");
}

static CallStack stack_of_label(HeapProvider *provider, uint64_t label)
{
    GuardedBlocks *blocks = blocks_of(provider);
    return label_stack(label) ? guarded_blocks_stack(blocks, label_stack(label), 0, MAX_FRAMES, &blocks->subject->notes)
                              : (CallStack){0};
}

static bool explain(HeapProvider *provider, Address address, BlockReport *report)
{
    return guarded_blocks_explain(blocks_of(provider), address, report);
}

static void verify(HeapProvider *provider)
{
    GuardedProvider *guarded = (GuardedProvider *)provider;
    if (!guarded->verified)
        guarded_bytes_verify(&guarded->blocks, provider);
    guarded->verified = true;
}

static void close_provider(HeapProvider *provider)
{
    GuardedProvider *guarded = (GuardedProvider *)provider;
    guarded_blocks_deinit(&guarded->blocks);
    guarded_heap_close(&guarded->heap);
    heap_provider_deinit(provider);
    free(guarded);
}

/* A freed paged block holds no memory once its pages are revoked. */
static uint64_t held_when_freed(const Block *first, size_t slot)
{
    if (!first->extent)
        return first->slot_size;
    const Extent *extent = &first->slots->extents[slot];
    return extent->open ? extent->area_end - extent->area_start : 0;
}

/* There may be millions of slots, so this takes no whole look at each. */
static void count_span(HeapArea *area, const Block *first)
{
    for (size_t slot = 0; slot < max_u64(first->slot_count, 1); slot++) {
        uint64_t head = atomic_load_explicit(&first->slots->slots[slot].head, memory_order_relaxed);
        Range range =
            slot_block(first->zone, first->span, &(Span){.slot_size = first->slot_size}, first->slots, slot, head);
        if (slot_state(head) == SLOT_LIVE && range.end - range.start < ZONE_LIMIT) {
            area->blocks++;
            area->bytes += range.end - range.start;
        } else if (slot_state(head) == SLOT_FREED) {
            area->free_blocks++;
            area->free_bytes += held_when_freed(first, slot);
            area->largest_free = max_u64(area->largest_free, held_when_freed(first, slot));
        }
    }
}

static void add_area(GuardedProvider *guarded, Zone *zone)
{
    HeapArea area = {.range = {zone->base, zone->base + zone->size}};
    Block first;
    for (size_t span = 1; span < zone->size >> SPAN_SHIFT; span++)
        if (guarded_graph_first_block(&guarded->blocks.graph, zone, span, &first))
            count_span(&area, &first);
    if (zone->size > 0) {
        area.name = format_text("%s blocks", placement_names[zone->paged]);
        *VECTOR_ADD(&guarded->provider.areas) = area;
    }
}

/* All of the agent's memory, but for what its alternate stacks hold of the program's: the frames on them, and at the
 * bottom of each the argument of a thread that has not started yet. */
static void find_own_memory(GuardedProvider *guarded)
{
    const Directory *directory = guarded_heap_directory(guarded->heap);
    Range image = guarded->blocks.modules[MODULE_AGENT].range, rest = directory->regions;
    VECTOR(Range) holes = {0};
    for (size_t i = 0; i < min_u64(directory->alternate_stacks.count, 1 << THREAD_NUMBER_BITS); i++)
        *VECTOR_ADD(&holes) = alternate_stack_argument(directory, i);
    VECTOR_EACH (thread, &guarded->blocks.subject->threads)
        *VECTOR_ADD(&holes) =
            guarded_heap_borrowed_stack(guarded->heap, image, thread->thread.registers.values[REGISTER_SP]);
    *VECTOR_ADD(&holes) = (Range){rest.end, rest.end};
    ranges_sort(holes.items, holes.count, sizeof(Range));
    HeapProvider *provider = &guarded->provider;
    VECTOR_EACH (hole, &holes) {
        if (hole->start > rest.start && hole->start <= rest.end)
            *VECTOR_ADD(&provider->own_memory) = (Range){rest.start, hole->start};
        rest.start = max_u64(rest.start, hole->end);
    }
    free(holes.items);
    *VECTOR_ADD(&provider->own_memory) = image;
    ranges_sort(provider->own_memory.items, provider->own_memory.count, sizeof(Range));
}

static Error *fill(GuardedProvider *guarded, Subject *subject)
{
    Error *error = guarded_blocks_load(&guarded->blocks, subject, guarded->heap);
    if (error)
        return error;
    HeapProvider *provider = &guarded->provider;
    GuardedGraph *graph = &guarded->blocks.graph;
    for (size_t i = 0; i < COUNT_OF(graph->zones); i++)
        add_area(guarded, &graph->zones[i]);
    find_own_memory(guarded);
    const char *missing = guarded_bytes_missing(graph, subject->target);
    if (missing) {
        heap_provider_falls_short(provider, missing);
        text_list_add_once(&provider->notes, copy_text(missing));
        provider->checks = "the canaries and poison of only those blocks whose contents the core has";
    }
    return NULL;
}

/* With the crash reporter alone, --production, or a malloc of the program's, the blocks are another allocator's. */
static bool serves_malloc(const Directory *directory)
{
    return directory->zones[0] && !directory->sampled && !directory->own_malloc;
}

Error *guarded_provider_open(Subject *subject, WordSource words, HeapProvider **provider)
{
    (void)words;
    GuardedProvider *guarded = NEW(GuardedProvider);
    guarded->provider = (HeapProvider){.name = "the guarded heap",
                                       .graph = &guarded->blocks.graph.graph,
                                       .label_name = name_label,
                                       .label_stack = stack_of_label,
                                       .explain = explain,
                                       .verify = verify,
                                       .checks = "the canaries around blocks, and the poison in freed ones",
                                       .close = close_provider};
    Error *error = guarded_heap_find(subject->target, &guarded->heap);
    bool present = !error && guarded->heap && serves_malloc(guarded_heap_directory(guarded->heap));
    *provider = present && !(error = fill(guarded, subject)) ? &guarded->provider : NULL;
    if (!*provider)
        close_provider(&guarded->provider);
    return error;
}
