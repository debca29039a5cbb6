#include "dotnet/gc.h"

#include <stdlib.h>

#include "base/system.h"

enum {
    SOS_HEAP_LIST = 47,
    SOS_SERVER_HEAP,
    SOS_WORKSTATION_HEAP,
    SOS_SEGMENT_DATA,
    SOS_SERVER_FAILURE,
    SOS_WORKSTATION_FAILURE
};
enum { GENERATIONS_INTERFACE = 8, WORKSTATION_GENERATIONS = 4, SERVER_GENERATIONS = 6 };
enum { CONTEXT_INTERFACE = 12, GLOBAL_CONTEXT = 3, MEMORY_INTERFACE = 13, SPARE_REGIONS = 9 };
enum { SEGMENT_IS_FROZEN = 1, SEGMENT_IS_SWEPT = 16 };
enum { MAX_HEAPS = 4096, MAX_REGIONS = MIB, MAX_QUEUE_BYTES = GIB, QUEUE_GENERATION_0 = 4 };

const GenerationName generation_names[] = {{"gen0", "generation 0"},      {"gen1", "generation 1"},
                                           {"gen2", "generation 2"},      {"loh", "large object heap"},
                                           {"poh", "pinned object heap"}, {"foh", "frozen object heap"},
                                           {"spare", "empty regions"}};

typedef struct {
    Address first_segment;
    Address start; /* within the ephemeral segment, where there are no regions */
    Range allocation;
} SosGeneration;

typedef struct {
    Address address;
    Address allocated; /* in the ephemeral segment, whose own record is stale */
    Address unused[3];
    Address swept_segment; /* all ones where there are regions */
    Address unused_too[3];
    SosGeneration generations[4];
    Address ephemeral_segment;
    Address queue_ends[7]; /* of the generations from the last to the first, of critical finalizers, of the others */
    Address unused_last[3];
} SosHeap;

typedef struct {
    Address address;
    Address allocated;
    Address committed;
    Address reserved;
    Address used;
    Address first;
    Address next;
    Address unused[2];
    uint64_t flags;
    Address end_of_sweep; /* 0 unless a collection in the background has come to it; a frozen one has rubbish */
} SosSegment;

typedef struct {
    Address start;
    uint64_t size;
    uint64_t unused[2];
} SosMemory;

typedef struct {
    Runtime *runtime;
    GcLayout *layout;
    SosHeap heap;
    SosGeneration generations[GENERATION_FROZEN];
    Index seen;
} Reading;

static void add_unused(GcLayout *layout, Range allocation)
{
    if (allocation.start && allocation.start <= allocation.end && allocation.end < INT64_MAX)
        *VECTOR_ADD(&layout->unused) = (Range){allocation.start, allocation.end + MIN_OBJECT_BYTES};
}

static bool has_regions(const Reading *reading)
{
    return reading->heap.swept_segment == UINT64_MAX;
}

/* Leaves generation 0 in `region`. */
static void split_ephemeral(Reading *reading, GcRegion *region)
{
    for (; region->generation > GENERATION_0; region->generation--) {
        Address border = reading->generations[region->generation - 1].start;
        border = min_u64(max_u64(border, region->objects.start), region->objects.end);
        GcRegion older = *region;
        older.memory.end = older.objects.end = region->memory.start = region->objects.start = border;
        *VECTOR_ADD(&reading->layout->regions) = older;
    }
}

static bool add_segment(Reading *reading, Address address, const SosSegment *segment, Generation generation)
{
    bool is_ephemeral = address == reading->heap.ephemeral_segment;
    Range objects = {segment->first, is_ephemeral ? reading->heap.allocated : segment->allocated};
    if (objects.start > objects.end || objects.start % sizeof(Address) != 0 || objects.end > INT64_MAX)
        return false;
    GcRegion region = {{align_down(objects.start, PAGE_BYTES), max_u64(segment->committed, objects.end)},
                       objects,
                       address,
                       segment->flags & SEGMENT_IS_FROZEN ? GENERATION_FROZEN : generation,
                       (uint32_t)reading->layout->queues.count};
    /* The DAC does not give the collector's own state. */
    reading->layout->is_sweeping |= segment->end_of_sweep && !(segment->flags & (SEGMENT_IS_SWEPT | SEGMENT_IS_FROZEN));
    if (is_ephemeral && !has_regions(reading))
        split_ephemeral(reading, &region);
    *VECTOR_ADD(&reading->layout->regions) = region;
    return true;
}

static bool add_generation(Reading *reading, Generation generation)
{
    SosSegment segment = {0};
    for (Address at = reading->generations[generation].first_segment; at; at = segment.next) {
        size_t count = reading->seen.count;
        if (count == MAX_REGIONS || index_intern(&reading->seen, at, count) != count ||
            !SOS_CALL(reading->runtime, SOS_SEGMENT_DATA, VALUE(at), OUT(&segment)) ||
            !add_segment(reading, at, &segment, generation))
            return false;
    }
    return true;
}

/* `address` is 0 for the workstation collector's only heap. */
static bool ask_about_heap(Reading *reading, Address address)
{
    Runtime *runtime = reading->runtime;
    uint32_t needed;
    DacArgument count = VALUE(GENERATION_FROZEN), generations = OUT_ARRAY(reading->generations, GENERATION_FROZEN);
    if (!address)
        return SOS_CALL(runtime, SOS_WORKSTATION_HEAP, OUT(&reading->heap)) &&
               SOS_LATER_CALL(runtime, GENERATIONS_INTERFACE, WORKSTATION_GENERATIONS, count, generations,
                              OUT(&needed));
    return SOS_CALL(runtime, SOS_SERVER_HEAP, VALUE(address), OUT(&reading->heap)) &&
           SOS_LATER_CALL(runtime, GENERATIONS_INTERFACE, SERVER_GENERATIONS, VALUE(address), count, generations,
                          OUT(&needed));
}

static void add_failure(Runtime *runtime, Address heap, GcFailure *latest)
{
    GcFailure failure = {0};
    bool is_known = heap ? SOS_CALL(runtime, SOS_SERVER_FAILURE, VALUE(heap), OUT(&failure))
                         : SOS_CALL(runtime, SOS_WORKSTATION_FAILURE, OUT(&failure));
    if (is_known && failure.reason && failure.collection >= latest->collection)
        *latest = failure;
}

static bool add_heap(Reading *reading, Address address)
{
    if (!ask_about_heap(reading, address))
        return false;
    bool is_whole = true;
    for (Generation i = has_regions(reading) ? GENERATION_0 : GENERATION_2; i < GENERATION_FROZEN; i++)
        is_whole &= add_generation(reading, i);
    add_unused(reading->layout, reading->generations[GENERATION_0].allocation);
    add_failure(reading->runtime, address, &reading->layout->failure);
    const Address *ends = reading->heap.queue_ends + QUEUE_GENERATION_0;
    *VECTOR_ADD(&reading->layout->queues) =
        (FinalizerQueue){{{ends[-1], ends[0]}, {ends[-2], ends[-1]}, {ends[-3], ends[-2]}}, {ends[0], ends[2]}};
    return is_whole;
}

static bool add_heaps(Runtime *runtime, const SosGc *gc, GcLayout *layout)
{
    uint32_t count = gc->is_server ? gc->heap_count : 1, needed;
    AUTO_FREE Address *heaps = allocate(MAX_HEAPS, sizeof *heaps);
    if (count > MAX_HEAPS ||
        (gc->is_server && !SOS_CALL(runtime, SOS_HEAP_LIST, VALUE(count), OUT_ARRAY(heaps, count), OUT(&needed))))
        return false;
    Reading reading = {runtime, .layout = layout};
    bool is_whole = true;
    for (uint32_t i = 0; i < count; i++)
        is_whole &= add_heap(&reading, heaps[i]);
    index_deinit(&reading.seen);
    return is_whole;
}

static void add_spare_region(void *layout, const void *item)
{
    const SosMemory *memory = item;
    Range range = {align_down(memory->start, PAGE_BYTES), memory->start + memory->size};
    if (memory->size > 0 && range.start < range.end && range.end < INT64_MAX)
        *VECTOR_ADD(&((GcLayout *)layout)->regions) =
            (GcRegion){range, {range.start, range.start}, .generation = GENERATION_SPARE};
}

static void add_spare_regions(Runtime *runtime, GcLayout *layout)
{
    DacObject enumerator = 0;
    if (SOS_LATER_CALL(runtime, MEMORY_INTERFACE, SPARE_REGIONS, OUT(&enumerator)))
        error_destroy(runtime_enumerate(runtime, enumerator, sizeof(SosMemory), add_spare_region, layout));
}

static void add_allocation_contexts(Runtime *runtime, GcLayout *layout)
{
    ManagedThreads threads = runtime_threads(runtime, NULL);
    VECTOR_EACH (thread, &threads) {
        add_unused(layout, thread->data.allocation);
        layout->has_running_threads |= thread->data.inner_tid && thread->data.is_cooperative;
    }
    free(threads.items);
    Range shared = {0};
    if (SOS_LATER_CALL(runtime, CONTEXT_INTERFACE, GLOBAL_CONTEXT, OUT(&shared.start), OUT(&shared.end)))
        add_unused(layout, shared);
    ranges_sort(layout->unused.items, layout->unused.count, sizeof(Range));
}

/* Drops those that overlap, or that claim more than the target has. Returns whether there were none. */
static bool keep_possible(Runtime *runtime, GcLayout *layout)
{
    uint64_t room = 0;
    VECTOR_EACH (mapping, runtime->mappings)
        room += mapping->readable ? mapping->range.end - mapping->range.start : 0;
    ranges_sort(layout->regions.items, layout->regions.count, sizeof(GcRegion));
    GcRegion *kept = layout->regions.items;
    bool is_whole = true;
    VECTOR_EACH (region, &layout->regions) {
        uint64_t size = region->objects.end - region->objects.start;
        if (size > room || (kept > layout->regions.items && region->memory.start < kept[-1].memory.end)) {
            is_whole &= size == 0;
        } else if (region->memory.start < region->memory.end) {
            room -= size;
            *kept++ = *region;
        }
    }
    layout->regions.count = layout->regions.items ? (size_t)(kept - layout->regions.items) : 0;
    return is_whole;
}

Error *gc_layout_read(Runtime *runtime, GcLayout *layout)
{
    *layout = (GcLayout){0};
    SosGc gc = {0};
    if (!SOS_CALL(runtime, SOS_GC_DATA, OUT(&gc)))
        return runtime_error(runtime, "the garbage collector's data cannot be read");
    layout->is_server = gc.is_server;
    layout->is_collecting = !gc.is_consistent;
    bool is_whole = add_heaps(runtime, &gc, layout);
    add_spare_regions(runtime, layout);
    is_whole &= keep_possible(runtime, layout);
    add_allocation_contexts(runtime, layout);
    if (is_whole || (layout->is_collecting && !dac_failure(runtime->dac)))
        return NULL;
    return runtime_error(
        runtime, "cannot read the managed heap: %s",
        target_is_live(runtime->target)
            ? "the collector's list of regions is damaged"
            : "the collector's list of regions is damaged, or is not in this core; a mini dump lacks it");
}

void gc_layout_deinit(GcLayout *layout)
{
    free(layout->regions.items);
    free(layout->unused.items);
    free(layout->queues.items);
}

bool gc_is_collecting(Runtime *runtime)
{
    SosGc gc = {0};
    return SOS_CALL(runtime, SOS_GC_DATA, OUT(&gc)) && !gc.is_consistent;
}

const GcRegion *gc_region_at(const GcLayout *layout, Address address)
{
    return ranges_find(layout->regions.items, layout->regions.count, sizeof(GcRegion), address);
}

AddressList gc_queue_read(Runtime *runtime, Range part)
{
    size_t count = part.end - part.start <= MAX_QUEUE_BYTES ? (part.end - part.start) / sizeof(Address) : 0;
    Address *items = allocate(count, sizeof *items);
    return (AddressList){items, runtime_read(runtime, part.start, items, count * sizeof *items) / sizeof *items, count};
}
