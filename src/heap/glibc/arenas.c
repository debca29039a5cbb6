#include "heap/glibc/arenas.h"

#include <stdlib.h>
#include <string.h>

#include "base/index.h"

enum { MAX_DATA_BYTES = 256 * MIB, MAX_ARENAS = 1 << 16, NONCONTIGUOUS = 2, BIN_MAP_BYTES = 16 };

/* An arena other than the main one follows the header of its first heap, which is aligned at least so. */
enum { MIN_HEAP_ALIGNMENT = MIB, MAX_HEAP_HEADER_BYTES = 48, MIN_SYSTEM_BYTES = 32 * KIB };

/* Each has a lock and flags first, and after the top the last remainder, the bins, their map and the next arena. The
 * order matters: a smaller layout would mistake another empty bin for the last. */
static const ArenaLayout arena_layouts[] = {
    {.fast_bins = 16, .top = 96}, /* 2.27 to 2.42 */
    {.fast_bins = 8, .top = 88},  /* before that */
    {.top = 8},                   /* 2.43 */
};

/* Offsets within malloc's parameters. After the count of mapped chunks come its limit, its peak and a flag, and after
 * their bytes the peak of those. */
typedef struct {
    size_t mapped_count;
    size_t mapped_bytes;
    size_t first_break;
} ParameterLayout;

enum { MAPPING_THRESHOLD_OFFSET = 16, ARENA_TEST_OFFSET = 24, USUAL_ARENA_TEST = 8 };
enum { MAX_PARAMETER_BYTES = 112, PARAMETER_REACH = 8 * KIB };

static const ParameterLayout parameter_layouts[] = {
    {68, 88, 104}, /* 2.43 */
    {60, 80, 96},  /* 2.35 to 2.42 */
    {40, 56, 72},  /* 2.24 to 2.34 */
    {40, 56, 80},  /* before that */
};

static size_t bins_offset(const ArenaLayout *layout)
{
    return layout->top + 2 * sizeof(Address);
}

static size_t next_offset(const ArenaLayout *layout)
{
    return bins_offset(layout) + (size_t)BIN_COUNT * BIN_BYTES + BIN_MAP_BYTES;
}

/* No size belongs in the last bin, so it always points to itself. */
static bool ends_in_empty_bin(const GlibcHeap *heap, Address arena, const ArenaLayout *layout)
{
    Address bin = arena + next_offset(layout) - BIN_MAP_BYTES - BIN_BYTES;
    return glibc_peek(heap, bin) == bin - HEADER_BYTES && glibc_peek(heap, bin + sizeof bin) == bin - HEADER_BYTES;
}

static const ArenaLayout *layout_of_other_arena(const GlibcHeap *heap, Address arena)
{
    if (arena % MIN_HEAP_ALIGNMENT > MAX_HEAP_HEADER_BYTES || arena < MIN_HEAP_ALIGNMENT ||
        glibc_peek(heap, align_down(arena, MIN_HEAP_ALIGNMENT)) != arena)
        return NULL;
    for (const ArenaLayout *layout = arena_layouts; layout < arena_layouts + COUNT_OF(arena_layouts); layout++)
        if (ends_in_empty_bin(heap, arena, layout))
            return layout;
    return NULL;
}

/* The layout, if `word`, which is at `address`, is the main arena's link to the next one. At least an arena's worth of
 * words precedes it. Before the first malloc, that link to itself is all that the arena holds. */
static const ArenaLayout *layout_by_link(const GlibcHeap *heap, const uint64_t *word, Address address)
{
    const uint64_t *last_bin = word - (BIN_MAP_BYTES + BIN_BYTES) / sizeof *word;
    bool is_ready = last_bin[0] == address - BIN_MAP_BYTES - BIN_BYTES - HEADER_BYTES && last_bin[1] == last_bin[0];
    for (const ArenaLayout *layout = arena_layouts; layout < arena_layouts + COUNT_OF(arena_layouts); layout++) {
        if (*word != address - next_offset(layout))
            continue;
        const uint64_t *first = word - (next_offset(layout) - layout->top) / sizeof *word;
        if (is_ready || (!*first && memcmp(first, first + 1, (size_t)(word - first - 1) * sizeof *word) == 0))
            return layout;
    }
    return is_ready ? layout_of_other_arena(heap, *word) : NULL;
}

static Address search_data(GlibcHeap *heap, Range range)
{
    size_t size = min_u64(range.end - range.start, MAX_DATA_BYTES);
    const size_t margin = next_offset(arena_layouts) / sizeof(uint64_t);
    AUTO_FREE uint64_t *words = allocate(margin + size / sizeof *words + 1, sizeof *words);
    size = target_read(heap->subject->target, range.start, words + margin, size);
    for (size_t i = 0; i < size / sizeof *words; i++) {
        Address address = range.start + i * sizeof *words;
        if (words[margin + i] && (heap->layout = layout_by_link(heap, &words[margin + i], address)))
            return address - next_offset(heap->layout);
    }
    return 0;
}

Address arenas_find_main(GlibcHeap *heap, const RecordModule *module)
{
    VECTOR_EACH (mapping, &heap->subject->scene.mappings) {
        bool is_data = mapping->writable && mapping->inode && range_holds(module->range, mapping->range.start);
        Address arena = is_data ? search_data(heap, mapping->range) : 0;
        if (arena)
            return arena;
    }
    return 0;
}

/* The oldest versions have no count of attached threads before the two counts of bytes. */
static Arena read_arena(const GlibcHeap *heap, Address start)
{
    Address counts = start + next_offset(heap->layout) + 2 * sizeof(Address);
    if (heap->layout != &arena_layouts[1] || glibc_peek(heap, counts) < MIN_SYSTEM_BYTES)
        counts += sizeof(uint64_t);
    uint64_t lock_and_flags = glibc_peek(heap, start);
    return (Arena){.state = {start, counts + 2 * sizeof(uint64_t)},
                   .top = glibc_peek(heap, start + heap->layout->top),
                   .system_bytes = glibc_peek(heap, counts),
                   .is_contiguous = !(lock_and_flags >> 32 & NONCONTIGUOUS),
                   .is_locked = (uint32_t)lock_and_flags != 0};
}

static void read_ring(GlibcHeap *heap, Address main_arena)
{
    CLEANUP(index_deinit) Index seen = {0};
    for (Address arena = main_arena;;) {
        *VECTOR_ADD(&heap->arenas) = read_arena(heap, arena);
        Address link = arena + next_offset(heap->layout);
        if ((arena = glibc_peek(heap, link)) == main_arena)
            return;
        if (layout_of_other_arena(heap, arena) != heap->layout || heap->arenas.count == MAX_ARENAS ||
            index_intern(&seen, arena, heap->arenas.count) != heap->arenas.count) {
            glibc_note_gap(heap, format_text("the arena at 0x%lx is damaged or missing, so it and any after it are "
                                             "left out",
                                             arena));
            return;
        }
    }
}

static uint64_t field_at(const uint8_t *bytes, size_t offset, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes + offset, size);
    return value;
}

/* 0 if these cannot be malloc's parameters, and otherwise the more, the better they fit. */
static int rate_parameters(const GlibcHeap *heap, const uint8_t *bytes, const ParameterLayout *layout)
{
    const Arena *arena = heap->arenas.items;
    uint64_t test = field_at(bytes, ARENA_TEST_OFFSET, 8), count = field_at(bytes, layout->mapped_count, 4),
             peak = field_at(bytes, layout->mapped_count + 8, 4), mapped = field_at(bytes, layout->mapped_bytes, 8),
             most = field_at(bytes, layout->mapped_bytes + 8, 8), start = field_at(bytes, layout->first_break, 8);
    const Mapping *mapping = mappings_find(&heap->subject->scene.mappings, start);
    if (test == 0 || test > UINT32_MAX || count > INT32_MAX || peak > INT32_MAX ||
        field_at(bytes, layout->mapped_count + 12, 4) > 1 || (mapped | most) % CHUNK_ALIGNMENT != 0 ||
        (arena->system_bytes ? !mapping || !mapping->writable : start != 0))
        return 0;
    Address top_end = arena->top + (glibc_peek(heap, arena->top + SIZE_OFFSET) & ~(uint64_t)SIZE_FLAGS);
    return 1 + 4 * (start + arena->system_bytes == top_end) + 2 * (test == USUAL_ARENA_TEST) +
           (field_at(bytes, layout->mapped_count + 4, 4) != 0) + (field_at(bytes, MAPPING_THRESHOLD_OFFSET, 8) != 0) +
           (count <= peak && mapped <= most && count <= mapped / PAGE_BYTES && !peak == !most);
}

/* They are defined in one source file with the main arena, so they lie near it. */
static bool read_parameters(GlibcHeap *heap)
{
    const Range arena = heap->arenas.items->state;
    const Mapping *data = mappings_find(&heap->subject->scene.mappings, arena.start);
    Address start = arena.start - (data ? align_down(min_u64(PARAMETER_REACH, arena.start - data->range.start), 8) : 0);
    uint8_t around[2 * PARAMETER_REACH];
    size_t size = target_read(heap->subject->target, start, around, sizeof around);
    int best = 0;
    for (const uint8_t *bytes = around; bytes + MAX_PARAMETER_BYTES <= around + size; bytes += sizeof(uint64_t)) {
        for (size_t i = 0; i < COUNT_OF(parameter_layouts); i++) {
            int rating = rate_parameters(heap, bytes, &parameter_layouts[i]);
            if (rating <= best)
                continue;
            best = rating;
            heap->first_break = field_at(bytes, parameter_layouts[i].first_break, 8);
            heap->mapped_count = field_at(bytes, parameter_layouts[i].mapped_count, 4);
            heap->mapped_bytes = field_at(bytes, parameter_layouts[i].mapped_bytes, 8);
        }
    }
    return best > 0;
}

Error *arenas_read(GlibcHeap *heap, Address main_arena)
{
    read_ring(heap, main_arena);
    return read_parameters(heap) ? NULL
                                 : error_create(0,
                                                "cannot read the heap: the parameters of malloc in %s are damaged, or "
                                                "the start of its memory is missing",
                                                heap->module->path);
}

bool arenas_are_unused(const GlibcHeap *heap)
{
    return heap->arenas.count == 1 && heap->arenas.items->system_bytes == 0 && heap->mapped_count == 0;
}

bool arena_has_bin(const GlibcHeap *heap, const Arena *arena, Address link)
{
    uint64_t offset = link + HEADER_BYTES - arena->state.start - bins_offset(heap->layout);
    return offset % BIN_BYTES == 0 && offset / BIN_BYTES < BIN_COUNT;
}
