#include "heap/glibc/walk.h"

#include "base/progress.h"
#include "heap/glibc/tcache.h"
#include "target/core.h"

/* So many sound chunks in a row are no chance. */
enum { CONVINCING_CHUNKS = 32, PROGRESS_CHUNKS = 1 << 16, READ_AHEAD_BYTES = 256 * KIB, PREFETCH_BYTES = 2 * KIB };

typedef struct {
    uint64_t previous_size;
    uint64_t size; /* with its flags */
} Header;

typedef struct {
    const GlibcHeap *heap;
    const Arena *arena;
    Address end;      /* no chunk of the stretch goes beyond this */
    Address last_end; /* nor any but the top or a fence beyond this */
    uint64_t arena_flag;
    Range window; /* of the words at hand */
    const uint64_t *words;
} Walker;

typedef enum { FLAW_NONE, FLAW_SIZE, FLAW_UNREADABLE, FLAW_PREVIOUS_SIZE } Flaw;

static Walker walker_for(const GlibcHeap *heap, const Arena *arena, Range room)
{
    return (Walker){.heap = heap,
                    .arena = arena,
                    .end = room.end,
                    .last_end = range_holds(room, arena->top) ? arena->top : room.end - HEADER_BYTES,
                    .arena_flag = arena == heap->arenas.items ? 0 : IN_OTHER_ARENA};
}

NOINLINE static bool move_window(Walker *walker, Address at)
{
    size_t size;
    walker->words = walker->heap->words.read(walker->heap->words.context,
                                             (Range){at, min_u64(walker->end, at + READ_AHEAD_BYTES)}, &size);
    walker->window = (Range){at, walker->words ? at + align_down(size, HEADER_BYTES) : at};
    return walker->window.end > at;
}

/* The header must lie before the walker's end. */
ALWAYS_INLINE bool read_header(Walker *walker, Address at, Header *header)
{
    if (unlikely(!range_holds(walker->window, at)) && !move_window(walker, at))
        return false;
    const uint64_t *words = walker->words + (at - walker->window.start) / sizeof *words;
    __builtin_prefetch((const void *)((uintptr_t)words + PREFETCH_BYTES));
    *header = (Header){words[0], words[1]};
    return true;
}

static uint64_t size_at(Walker *walker, Address at)
{
    Header header;
    return at + HEADER_BYTES <= walker->end && read_header(walker, at, &header) ? header.size : 0;
}

static uint64_t without_flags(uint64_t size)
{
    return size & ~(uint64_t)SIZE_FLAGS;
}

/* Of a chunk that is neither the top nor a fence. */
ALWAYS_INLINE bool is_sound_size(const Walker *walker, Address at, uint64_t word)
{
    uint64_t size = without_flags(word), forbidden = (CHUNK_ALIGNMENT - 1) ^ PREVIOUS_IN_USE ^ walker->arena_flag;
    return !(word & forbidden) && size >= MIN_CHUNK_BYTES && at <= walker->last_end && size <= walker->last_end - at;
}

/* The main arena closes a stretch with two or three bare headers. Another puts an empty header last, and a chunk before
 * it that is too small to be freed. Returns the fence's end, or 0. */
static Address fence_end(Walker *walker, Address at, uint64_t word)
{
    if (walker->arena_flag) {
        Address last = walker->end - HEADER_BYTES;
        return !(word & (IS_MAPPED | IN_OTHER_ARENA)) && at < last && last - at == without_flags(word) &&
                       last - at <= MIN_CHUNK_BYTES && size_at(walker, last) == PREVIOUS_IN_USE
                   ? walker->end
                   : 0;
    }
    Address end = align_up(at + 1, PAGE_BYTES);
    if ((word | PREVIOUS_IN_USE) != (HEADER_BYTES | PREVIOUS_IN_USE) || end - at < MIN_CHUNK_BYTES ||
        end - at > MIN_CHUNK_BYTES + HEADER_BYTES)
        return 0;
    return size_at(walker, end - HEADER_BYTES) == (HEADER_BYTES | PREVIOUS_IN_USE) ? end : 0;
}

/* The top's end, or 0 if its size is wrong. */
static Address top_end(const Walker *walker, uint64_t word)
{
    const Arena *arena = walker->arena;
    uint64_t size = without_flags(word), room = walker->end - arena->top;
    bool end_is_known = walker->arena_flag || arena->is_contiguous;
    return (word & (PREVIOUS_IN_USE | IS_MAPPED)) == PREVIOUS_IN_USE &&
                   (end_is_known ? size == room : size && size <= room && (arena->top + size) % PAGE_BYTES == 0)
               ? arena->top + size
               : 0;
}

/* How many sound chunks follow one another from here; the top or a fence counts for all that could be asked. */
static size_t count_sound(Walker *walker, Address at, size_t most)
{
    for (uint64_t count = 0, size = 0;; count++, at += size) {
        Header header;
        if (count == most || at + HEADER_BYTES > walker->end || !read_header(walker, at, &header) ||
            (count > 0 && !(header.size & PREVIOUS_IN_USE) && header.previous_size != size))
            return count;
        if (at == walker->arena->top || fence_end(walker, at, header.size))
            return most;
        if (!is_sound_size(walker, at, header.size))
            return count;
        size = without_flags(header.size);
    }
}

/* The first place from `at` on where sound chunks begin again, or 0. */
static Address find_footing(Walker *walker, Address at)
{
    for (Header header; at + HEADER_BYTES <= walker->end && at <= walker->last_end; at += CHUNK_ALIGNMENT) {
        if (at % MIB == 0 && !progress_step("walking the heap", 0, 0))
            break;
        if (!read_header(walker, at, &header))
            at = align_up(at + 1, PAGE_BYTES) - CHUNK_ALIGNMENT;
        else if (header.size && count_sound(walker, at, CONVINCING_CHUNKS) == CONVINCING_CHUNKS)
            return at;
    }
    return 0;
}

bool walk_can_start(const GlibcHeap *heap, Range room)
{
    Walker walker = walker_for(heap, heap->arenas.items, room);
    Header header;
    return room.start + MIN_CHUNK_BYTES <= room.end && read_header(&walker, room.start, &header) &&
           header.previous_size == 0 && (header.size & SIZE_FLAGS) == PREVIOUS_IN_USE &&
           count_sound(&walker, room.start, CONVINCING_CHUNKS) == CONVINCING_CHUNKS;
}

/* Counting from the end of the latest run. False if it has too few. */
static bool recent_chunk(const GlibcHeap *heap, size_t back, Chunk *chunk)
{
    const ChunkRun *run = &heap->chunks.runs.items[heap->chunks.runs.count - 1];
    *chunk = (Chunk){run, run->entries.count - back};
    return run->entries.count >= back && chunk_kind(*chunk) != CHUNK_UNKNOWN;
}

static void drop_latest_chunk(GlibcHeap *heap, Address start)
{
    ChunkRun *run = &heap->chunks.runs.items[heap->chunks.runs.count - 1];
    run->entries.count--;
    run->range.end = start;
}

/* An overflow of one byte leaves a size that looks sound, and the walk trips only where that size leads. The signs are
 * that sound chunks go on too soon for one to lie there, or that the byte repeats the last of the block before it. */
static bool was_misled(Walker *walker, Address misleader, Address at, Address footing)
{
    Header header;
    if (footing && footing < at + MIN_CHUNK_BYTES)
        return true;
    return footing && read_header(walker, misleader, &header) && header.previous_size >> 48 &&
           header.previous_size >> 48 == (header.size & 0xff) * 0x101 && (footing - misleader) >> 8 == header.size >> 8;
}

static char *describe(const Walker *walker, Flaw flaw, Address at, Header header, bool is_misleading)
{
    const char *name = at == walker->arena->top ? "top chunk" : "chunk";
    if (is_misleading)
        return format_text("the chunk at 0x%lx has the size 0x%lx, which does not lead to the next chunk", at,
                           header.size);
    if (flaw == FLAW_PREVIOUS_SIZE)
        return format_text("the %s at 0x%lx says that a free chunk of 0x%lx bytes lies before it, and none does", name,
                           at, header.previous_size);
    if (flaw == FLAW_UNREADABLE)
        return format_text("a chunk should begin at 0x%lx, but that memory was never written", at);
    return format_text("the %s at 0x%lx has the impossible size 0x%lx", name, at, header.size);
}

/* Complains of the chunk at `at`, and covers what cannot be walked. Returns where to go on, or 0. */
COLD static Address recover(GlibcHeap *heap, Walker *walker, Address at, Flaw flaw)
{
    const Core *core = target_core(heap->subject->target);
    if (flaw == FLAW_UNREADABLE && core && (core->truncated || !recent_chunk(heap, 1, &(Chunk){0}))) {
        glibc_note_gap(heap,
                       format_text("the core lacks the heap at 0x%lx, so the blocks from there on are left out", at));
        return 0;
    }
    Chunk before;
    bool may_be_misled = flaw != FLAW_PREVIOUS_SIZE && at != walker->arena->top && recent_chunk(heap, 1, &before);
    Address start = may_be_misled ? chunk_start(before) : at;
    Address footing = glibc_has_enough_damage(heap) ? 0 : find_footing(walker, start + MIN_CHUNK_BYTES);
    bool is_misleading = may_be_misled && was_misled(walker, start, at, footing);
    if (is_misleading)
        drop_latest_chunk(heap, at = start);
    Header header = {0};
    read_header(walker, at, &header);
    HeapDamage damage = {.address = at + SIZE_OFFSET, .text = describe(walker, flaw, at, header, is_misleading)};
    damage.suspect = recent_chunk(heap, 1, &before) ? chunk_block(before) : (Range){0};
    damage.cut_walk = !footing && at != walker->arena->top;
    glibc_complain(heap, walker->arena->in_flux, damage);
    chunks_add(&heap->chunks, (footing ? footing : walker->end) - at,
               at == walker->arena->top ? CHUNK_TOP : CHUNK_UNKNOWN);
    return footing;
}

/* Adds sound chunks for as long as they come, and returns the place of the first other one. A chunk is free if the next
 * one says so. */
static Address take_sound_chunks(GlibcHeap *heap, Walker *walker, Address at, Flaw *flaw)
{
    Header header, next;
    *flaw = FLAW_UNREADABLE;
    if (!read_header(walker, at, &header))
        return at;
    for (size_t count = 1;; header = next, count++) {
        *flaw = FLAW_SIZE;
        uint64_t size = without_flags(header.size);
        if (unlikely(!is_sound_size(walker, at, header.size)) ||
            (unlikely(size == MIN_CHUNK_BYTES && at + size == walker->last_end) && fence_end(walker, at, header.size)))
            return at;
        bool is_read = read_header(walker, at + size, &next), is_free = is_read && !(next.size & PREVIOUS_IN_USE);
        bool agrees = !is_free || next.previous_size == size;
        chunks_add(&heap->chunks, size, is_free && agrees ? CHUNK_BINNED : CHUNK_USED);
        if (unlikely(tcache_may_have_size(size)) && !is_free)
            *VECTOR_ADD(&heap->tcache_sized) = at;
        at += size;
        if (unlikely(!is_read || !agrees)) {
            *flaw = !is_read ? FLAW_UNREADABLE : is_sound_size(walker, at, next.size) ? FLAW_PREVIOUS_SIZE : FLAW_SIZE;
            return at;
        }
        if (unlikely(count % PROGRESS_CHUNKS == 0) && !progress_step("walking the heap", 0, 0)) {
            *flaw = FLAW_NONE;
            return at;
        }
    }
}

Address walk_chunks(GlibcHeap *heap, const Arena *arena, Range room)
{
    Walker walker = walker_for(heap, arena, room);
    chunks_begin_run(&heap->chunks, room.start);
    for (Address at = room.start; at && at + HEADER_BYTES <= room.end;) {
        Flaw flaw;
        at = take_sound_chunks(heap, &walker, at, &flaw);
        if (flaw == FLAW_NONE)
            break;
        uint64_t word = size_at(&walker, at);
        Address end = at == arena->top ? top_end(&walker, word) : fence_end(&walker, at, word);
        if (end) {
            chunks_add(&heap->chunks, end - at, at == arena->top ? CHUNK_TOP : CHUNK_FENCE);
            return end;
        }
        at = recover(heap, &walker, at, flaw);
    }
    return room.end;
}
