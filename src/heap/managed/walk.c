/* Goes through each region from object to object. */
#include "heap/managed/state.h"

#include "base/progress.h"
#include "dotnet/objects.h"
#include "heap/digraph.h"

enum {
    RECENT_TYPES = 4096,
    RECENT_SHAPES = 1024,
    SHAPE_SIZE_BITS = 40,
    MAX_TYPES = 1 << (64 - SHAPE_SIZE_BITS),
    NO_TYPE = MAX_TYPES
};

typedef struct {
    Address method_table;
    uint32_t type;
    uint32_t shape;
    uint32_t base_size;
    uint32_t component_size;
} RecentType;

/* Strings and arrays have a shape for each length. */
typedef struct {
    uint64_t key;
    uint32_t shape;
} RecentShape;

typedef struct {
    ManagedHeap *heap;
    Index types;
    Index shapes;
    size_t next_unused;
    Strip *next_strip;
    RegionIndex *region;
    HeapArea *area;
    Range previous; /* object */
    RecentType recent[RECENT_TYPES];
    RecentShape recent_shapes[RECENT_SHAPES];
} Walk;

void managed_hold(ManagedHeap *heap, Address address, Address end)
{
    size_t size;
    Range wanted = {align_down(address, PAGE_BYTES), align_up(max_u64(end, address + 1), PAGE_BYTES)};
    heap->held_words = heap->words.read(heap->words.context, wanted, &size);
    heap->held = (Range){wanted.start, wanted.start + size};
}

static uint32_t shape_of(Walk *walk, uint32_t type, uint64_t size)
{
    ManagedHeap *heap = walk->heap;
    size_t place = index_intern(&walk->shapes, (uint64_t)type << SHAPE_SIZE_BITS | size, heap->shapes.count);
    if (place == heap->shapes.count)
        *VECTOR_ADD(&heap->shapes) = (Shape){size, type, .is_free = heap->types.items[type].type->data.is_free};
    return (uint32_t)place;
}

ALWAYS_INLINE uint32_t recent_shape_of(Walk *walk, uint32_t type, uint64_t size)
{
    RecentShape *recent = &walk->recent_shapes[(size / 2 + type * 61UL) % RECENT_SHAPES];
    uint64_t key = (uint64_t)type << SHAPE_SIZE_BITS | size;
    if (unlikely(recent->key != key))
        *recent = (RecentShape){key, shape_of(walk, type, size)};
    return recent->shape;
}

static NOINLINE RecentType look_up_type(Walk *walk, Address method_table)
{
    ManagedHeap *heap = walk->heap;
    ManagedType *type = type_at(heap->runtime, method_table);
    if (!type || heap->types.count == MAX_TYPES)
        return (RecentType){.type = NO_TYPE};
    uint32_t place = (uint32_t)index_intern(&walk->types, method_table, heap->types.count);
    if (place == heap->types.count)
        VECTOR_ADD(&heap->types)->type = type;
    return (RecentType){method_table, place, shape_of(walk, place, max_u64(type->data.base_size, MIN_OBJECT_BYTES)),
                        type->data.base_size, type->data.component_size};
}

static void add_free(HeapArea *area, uint64_t size)
{
    area->free_blocks++;
    area->free_bytes += size;
    area->largest_free = max_u64(area->largest_free, size);
}

ALWAYS_INLINE void add_object(Walk *walk, Address start, uint32_t shape, uint64_t size)
{
    ManagedHeap *heap = walk->heap;
    size_t word = (start - walk->region->objects.start) / WORD_BYTES;
    walk->region->strips[word / WORDS_IN_STRIP].starts |= 1UL << word % WORDS_IN_STRIP;
    if (unlikely(shape >= RARE_SHAPE))
        index_intern(&heap->rare_shapes, heap->objects.count, shape);
    uint16_t entry = (uint16_t)min_u64(shape, RARE_SHAPE);
    if (likely(heap->objects.count < heap->objects.capacity))
        heap->objects.items[heap->objects.count++] = entry;
    else
        *VECTOR_ADD(&heap->objects) = entry;
    if (unlikely(heap->shapes.items[shape].count++ == 0))
        heap->shapes.items[shape].first = start;
    walk->previous = (Range){start, start + size};
    if (unlikely(heap->shapes.items[shape].is_free)) {
        add_free(walk->area, size);
    } else {
        walk->area->blocks++;
        walk->area->bytes += size;
    }
}

/* Returns where the objects end, which is `end` unless something is wrong there. */
static Address walk_objects(Walk *walk, Address at, Address end)
{
    ManagedHeap *heap = walk->heap;
    while (at < end && KEEP_GOING("walking the heap", heap->objects.count, 0)) {
        Address method_table = method_table_of(managed_word(heap, at, end));
        RecentType *type = &walk->recent[method_table / WORD_BYTES % RECENT_TYPES];
        if (unlikely(type->method_table != method_table || !method_table) &&
            (*type = look_up_type(walk, method_table)).type == NO_TYPE)
            break;
        uint64_t count = type->component_size ? (uint32_t)managed_word(heap, at + ARRAY_LENGTH_OFFSET, end) : 0;
        uint64_t size = max_u64(type->base_size + count * type->component_size, MIN_OBJECT_BYTES);
        if (unlikely(size > end - at || size >> SHAPE_SIZE_BITS))
            break;
        add_object(walk, at, count ? recent_shape_of(walk, type->type, size) : type->shape, size);
        at += align_up(size, WORD_BYTES);
    }
    return at;
}

/* A thread takes the room for an object first, then clears it, and writes its type last. */
static COLD void report_stop(Walk *walk, Address at)
{
    ManagedHeap *heap = walk->heap;
    uint64_t word = managed_word(heap, at, at);
    Generation generation = gc_region_at(&heap->layout, at)->generation;
    const char *passing = heap->layout.is_collecting || heap->layout.is_sweeping
                              ? "the walk could not get through every region"
                          : target_read(heap->subject->target, at, &word, sizeof word) != sizeof word
                              ? "the dump lacks part of the managed heap, so objects are missing; take a full dump"
                          : heap->layout.has_running_threads && generation != GENERATION_1 && generation != GENERATION_2
                              ? "the walk stopped where a running thread may be allocating, so objects may be missing"
                              : NULL;
    if (passing) {
        text_list_add_once(&heap->provider.notes, copy_text(passing));
        heap_provider_falls_short(&heap->provider, "not all objects are known");
    }
    if (passing && !word)
        return;
    *(passing ? VECTOR_ADD(&heap->doubts) : VECTOR_ADD(&heap->provider.damage)) =
        (HeapDamage){at, walk->previous,
                     type_at(heap->runtime, method_table_of(word))
                         ? format_text("the object at 0x%lx is too long for its place", at)
                         : format_text("the object at 0x%lx has 0x%lx where its method table should be", at, word),
                     true};
}

/* The next of the ranges that threads allocate from, or an empty one at the end. */
static Range next_unused(Walk *walk, Range rest)
{
    const GcLayout *layout = &walk->heap->layout;
    while (walk->next_unused < layout->unused.count && layout->unused.items[walk->next_unused].start < rest.start)
        walk->next_unused++;
    Range unused = walk->next_unused < layout->unused.count ? layout->unused.items[walk->next_unused] : (Range){0};
    return range_holds(rest, unused.start) ? (Range){unused.start, align_up(unused.end, WORD_BYTES)}
                                           : (Range){rest.end, rest.end};
}

static void walk_region(Walk *walk, Range rest)
{
    size_t count = strips_for(rest), before = walk->heap->objects.count;
    *(walk->region = VECTOR_ADD(&walk->heap->regions)) = (RegionIndex){rest, walk->next_strip};
    walk->next_strip += count;
    walk->previous = (Range){0};
    while (rest.start < rest.end) {
        Range unused = next_unused(walk, rest);
        Address stop = walk_objects(walk, rest.start, unused.start);
        if (stop < unused.start && !progress_is_cancelled())
            report_stop(walk, stop);
        rest.start = unused.end;
    }
    for (Strip *strip = walk->region->strips; strip < walk->region->strips + count; strip++) {
        strip->before = (uint32_t)before;
        before += count_bits(strip->starts);
    }
}

void managed_walk(ManagedHeap *heap)
{
    AUTO_FREE Walk *walk = NEW(Walk);
    size_t strips = 0;
    VECTOR_EACH (region, &heap->layout.regions)
        strips += strips_for(region->objects);
    walk->heap = heap;
    walk->next_strip = heap->strips = allocate_table(strips, sizeof(Strip));
    VECTOR_EACH (region, &heap->layout.regions) {
        const char *title = generation_names[region->generation].title;
        uint64_t spare = region->memory.end - region->objects.end;
        *(walk->area = VECTOR_ADD(&heap->provider.areas)) =
            (HeapArea){region->memory, copy_text(title), .free_bytes = spare, .free_at_end = spare};
        *VECTOR_ADD(&heap->provider.own_memory) = region->memory;
        heap->graph.bounds = range_union(heap->graph.bounds, region->objects);
        if (region->objects.start < region->objects.end)
            walk_region(walk, region->objects);
    }
    heap->graph.count = heap->objects.count;
    index_deinit(&walk->types);
    index_deinit(&walk->shapes);
}
