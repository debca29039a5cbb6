#include "heap/glibc/stretches.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/progress.h"
#include "base/text.h"
#include "heap/glibc/walk.h"
#include "target/core.h"

enum { MAX_SEARCH_STEPS = 1 << 26, ON_HUGE_PAGES = 1 };

/* An arena other than the main one has heaps of one greatest size, to which they are aligned: the usual one, or four
 * huge pages. */
static const uint64_t heap_alignments[] = {64UL * MIB, 8UL * MIB, 4UL * GIB};

typedef struct {
    Address arena;
    Address previous;
    uint64_t size;
} HeapHeader;

typedef struct {
    GlibcHeap *heap;
    VECTOR(Range) anonymous; /* in order, with neighbours joined */
    Pagemap pagemap;
    uint64_t mapped_count; /* these three have been found */
    uint64_t mapped_bytes;
    uint64_t main_bytes;
    uint64_t steps;
} Search;

static bool is_anonymous(const Mapping *mapping)
{
    return !mapping->shared && (!mapping->path[0] || text_after(mapping->path, "[anon:") ||
                                text_equal(mapping->path, "[heap]") || text_after(mapping->path, "/anon_hugepage"));
}

static void list_anonymous(Search *search)
{
    VECTOR_EACH (mapping, &search->heap->subject->scene.mappings) {
        Range *last = search->anonymous.count ? &search->anonymous.items[search->anonymous.count - 1] : NULL;
        if (!is_anonymous(mapping) || mapping->range.end > INT64_MAX || (last && mapping->range.start < last->end) ||
            (mapping->range.start | mapping->range.end) % PAGE_BYTES != 0)
            continue;
        if (last && last->end == mapping->range.start)
            last->end = mapping->range.end;
        else
            *VECTOR_ADD(&search->anonymous) = mapping->range;
    }
}

/* From the address to the end of the anonymous memory around it, or to the next stretch. It may be empty. */
static Range room_from(const Search *search, Address start)
{
    const Range *around = ranges_find(search->anonymous.items, search->anonymous.count, sizeof *around, start);
    Range room = {start, around ? around->end : start};
    VECTOR_EACH (stretch, &search->heap->stretches)
        if (stretch->range.end > start)
            room.end = min_u64(room.end, max_u64(start, stretch->range.start));
    return room;
}

static void add_stretch(GlibcHeap *heap, const Arena *arena, Range range)
{
    *VECTOR_ADD(&heap->stretches) = (Stretch){range, arena};
}

static bool read_heap_header(const Search *search, const Arena *arena, Address start, HeapHeader *header)
{
    return target_read(search->heap->subject->target, start, header, sizeof *header) == sizeof *header &&
           header->arena == arena->state.start && start % PAGE_BYTES == 0 && header->size % PAGE_BYTES == 0 &&
           header->size > 0 && header->size <= room_from(search, start).end - start;
}

static void walk_other_arena(Search *search, const Arena *arena)
{
    HeapHeader header;
    Address start = 0, first = align_down(arena->state.start, PAGE_BYTES);
    for (size_t i = 0; i < COUNT_OF(heap_alignments) && !start; i++) {
        start = align_down(arena->top, heap_alignments[i]);
        start = read_heap_header(search, arena, start, &header) && arena->top - start < header.size ? start : 0;
    }
    for (; read_heap_header(search, arena, start, &header); start = header.previous) {
        Address chunks =
            start == first ? align_up(arena->state.end, CHUNK_ALIGNMENT) : start + (arena->state.start - first);
        add_stretch(search->heap, arena, (Range){start, start + header.size});
        walk_chunks(search->heap, arena, (Range){align_up(chunks, CHUNK_ALIGNMENT), start + header.size});
        if (start == first)
            return;
    }
    glibc_note_gap(search->heap,
                   format_text("a heap of the arena at 0x%lx is %s, so some blocks are left out", arena->state.start,
                               arena->in_flux ? "being changed" : "damaged or missing"));
}

static Address walk_main_stretch(Search *search, Range room)
{
    const Arena *arena = search->heap->arenas.items;
    Range range = {room.start, walk_chunks(search->heap, arena, room)};
    add_stretch(search->heap, arena, range);
    search->main_bytes += range.end - range.start;
    return range.end;
}

static bool may_go_on(Search *search)
{
    return ++search->steps < MAX_SEARCH_STEPS &&
           (search->steps % KIB != 0 ? !progress_is_cancelled() : progress_step("searching for malloc's memory", 0, 0));
}

/* The first page of the range that holds anything, or its end. Reading an untouched one would cost the process. */
static Address next_written_page(Search *search, Range range)
{
    const Core *core = target_core(search->heap->subject->target);
    for (; range.start < range.end && may_go_on(search); range.start += PAGE_BYTES) {
        if (core ? ranges_find(core->segments.items, core->segments.count, sizeof(CoreSegment), range.start) != NULL
                 : pagemap_has_contents(&search->pagemap, range))
            return range.start;
        const Mapping *mapping = mappings_find(&search->heap->subject->scene.mappings, range.start);
        if (mapping && !mapping->writable)
            range.start = max_u64(range.start, align_down(mapping->range.end, PAGE_BYTES) - PAGE_BYTES);
    }
    return range.end;
}

/* Where the program has moved the break itself, its memory lies between two stretches. */
static void walk_break(Search *search)
{
    const GlibcHeap *heap = search->heap;
    const Arena *arena = heap->arenas.items;
    Range room = room_from(search, align_up(heap->first_break, CHUNK_ALIGNMENT));
    if (arena->is_contiguous && heap->first_break + arena->system_bytes > room.start)
        room.end = min_u64(room.end, align_down(heap->first_break + arena->system_bytes, CHUNK_ALIGNMENT));
    while (room.start < room.end) {
        room.start = walk_main_stretch(search, room);
        if (range_holds(heap->stretches.items[heap->stretches.count - 1].range, arena->top) && arena->is_contiguous)
            return;
        Address gap = room.start;
        while (room.start < room.end && !walk_can_start(heap, room))
            room.start = may_go_on(search) ? room.start + CHUNK_ALIGNMENT : room.end;
        search->main_bytes += room.start < room.end ? room.start - gap : 0; /* malloc counts it too */
    }
}

/* Aligning a chunk moves its header further in, where the first word tells how far. Before 2.43 the size reaches to the
 * end of the mapping, and since then to 16 bytes before it. Returns the mapping's size, or 0. */
static uint64_t mapping_size_by(const Search *search, Range room, uint64_t offset)
{
    uint64_t header[2];
    if (target_read(search->heap->subject->target, room.start + offset, header, sizeof header) != sizeof header ||
        (header[0] & ~(uint64_t)ON_HUGE_PAGES) != offset || (header[1] & SIZE_FLAGS) != IS_MAPPED ||
        header[1] > INT64_MAX)
        return 0;
    uint64_t size = header[1] - IS_MAPPED, whole = align_up(offset + size, PAGE_BYTES), spare = whole - offset - size;
    return size >= MIN_CHUNK_BYTES && (spare == 0 || spare == HEADER_BYTES) ? whole : 0;
}

static uint64_t find_moved_header(Search *search, Range room)
{
    for (uint64_t alignment = MIN_CHUNK_BYTES, tried = 0; alignment < room.end - room.start; alignment *= 2) {
        uint64_t offset = align_up(room.start + HEADER_BYTES, alignment) - HEADER_BYTES - room.start;
        Address page = align_down(room.start + offset, PAGE_BYTES);
        if (offset == tried || next_written_page(search, (Range){page, page + PAGE_BYTES}) != page)
            continue;
        if (mapping_size_by(search, room, tried = offset))
            return offset;
        if (offset < MIN_CHUNK_BYTES && mapping_size_by(search, room, offset + alignment))
            return offset + alignment;
    }
    return 0;
}

/* Returns the end of the chunk's mapping, or 0 if there is none here. */
static Address take_mapped_chunk(Search *search, Range room)
{
    uint64_t first_size = mapping_size_by(search, room, 0); /* realloc leaves this behind if the header has moved */
    uint64_t offset = first_size ? find_moved_header(search, (Range){room.start, room.start + first_size}) : 0;
    uint64_t size = offset ? mapping_size_by(search, room, offset) : first_size;
    if (!size || size > room.end - room.start || size > search->heap->mapped_bytes - search->mapped_bytes)
        return 0;
    GlibcHeap *heap = search->heap;
    chunks_begin_run(&heap->chunks, room.start + offset)->is_mapped = true;
    chunks_add(&heap->chunks, glibc_peek(heap, room.start + offset + SIZE_OFFSET) - IS_MAPPED, CHUNK_USED);
    add_stretch(heap, NULL, (Range){room.start, room.start + size});
    search->mapped_count++;
    search->mapped_bytes += size;
    return room.start + size;
}

/* What is lost to alignment is less than a page for each stretch. */
static bool lacks_main_stretch(const Search *search)
{
    const Arena *arena = search->heap->arenas.items;
    return !arena->is_contiguous && search->main_bytes + PAGE_BYTES <= arena->system_bytes;
}

static bool lacks_mapped_chunk(const Search *search)
{
    return search->mapped_count < search->heap->mapped_count;
}

static Address take_whatever_begins(Search *search, Range room)
{
    Address end = lacks_mapped_chunk(search) ? take_mapped_chunk(search, room) : 0;
    if (!end && lacks_main_stretch(search) &&
        (glibc_peek(search->heap, room.start + SIZE_OFFSET) & SIZE_FLAGS) == PREVIOUS_IN_USE &&
        walk_can_start(search->heap, room))
        end = align_up(walk_main_stretch(search, room), PAGE_BYTES);
    return end;
}

/* The kernel joins neighbouring mappings, so malloc's may begin at any page. Mostly they begin a mapping, or follow one
 * another, and only if some are then still missing is every page tried. */
static void search_room(Search *search, Range room, bool tries_every_page)
{
    while (room.start < room.end && (lacks_mapped_chunk(search) || lacks_main_stretch(search))) {
        Address page =
            next_written_page(search, (Range){room.start, tries_every_page ? room.end : room.start + PAGE_BYTES});
        bool is_worth_trying = tries_every_page ? page < room.end : page == room.start;
        Address end = is_worth_trying ? take_whatever_begins(search, (Range){page, room.end}) : 0;
        const Mapping *mapping = mappings_find(&search->heap->subject->scene.mappings, room.start);
        Address next = tries_every_page || !mapping ? page : align_down(mapping->range.end, PAGE_BYTES) - PAGE_BYTES;
        room.start = end ? end : max_u64(next, room.start) + PAGE_BYTES;
    }
}

static void search_between_stretches(Search *search, bool tries_every_page)
{
    GlibcHeap *heap = search->heap;
    ranges_sort(heap->stretches.items, heap->stretches.count, sizeof(Stretch));
    size_t next = 0, known = heap->stretches.count;
    VECTOR_EACH (anonymous, &search->anonymous) {
        Address start = anonymous->start;
        for (; next < known && heap->stretches.items[next].range.start < anonymous->end; next++) {
            Range taken = heap->stretches.items[next].range;
            search_room(search, (Range){start, align_down(taken.start, PAGE_BYTES)}, tries_every_page);
            start = max_u64(start, align_up(taken.end, PAGE_BYTES));
        }
        search_room(search, (Range){start, anonymous->end}, tries_every_page);
    }
}

static void note_what_is_missing(const Search *search)
{
    GlibcHeap *heap = search->heap;
    const Arena *arena = heap->arenas.items;
    if (lacks_main_stretch(search) || (arena->system_bytes && glibc_arena_at(heap, arena->top) != arena))
        glibc_note_gap(heap, copy_text("a part of the main arena was not found, so some blocks are left out"));
    if (lacks_mapped_chunk(search))
        *VECTOR_ADD(&heap->provider.notes) =
            format_text("only %lu of the %lu blocks that have mappings of their own were found: a header is damaged or "
                        "missing, or is just being made",
                        search->mapped_count, heap->mapped_count);
}

void stretches_find(GlibcHeap *heap)
{
    const Target *target = heap->subject->target;
    AUTO_FREE Search *search = NEW(Search);
    search->pagemap.fd = target_is_live(target) ? target_open_file(target, "pagemap", O_RDONLY) : -1;
    search->heap = heap;
    list_anonymous(search);
    for (size_t i = 1; i < heap->arenas.count; i++)
        walk_other_arena(search, &heap->arenas.items[i]);
    if (heap->arenas.items->system_bytes)
        walk_break(search);
    search_between_stretches(search, false);
    search_between_stretches(search, true);
    ranges_sort(heap->stretches.items, heap->stretches.count, sizeof(Stretch));
    chunks_finish(&heap->chunks);
    note_what_is_missing(search);
    system_close(&search->pagemap.fd);
    free(search->anonymous.items);
}
