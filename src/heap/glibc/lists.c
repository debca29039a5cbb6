#include "heap/glibc/lists.h"

#include "base/progress.h"
#include "heap/glibc/arenas.h"

enum { MAX_CACHED_CHUNKS = UINT16_MAX, LINK_KEY_SHIFT = 12, PROGRESS_CHUNKS = 1 << 14 };

typedef enum { LINK_SOUND, LINK_ENDS, LINK_UNSEEN, LINK_WILD, LINK_FREE_ALREADY } LinkState;

static bool is_free(ChunkKind kind)
{
    return kind == CHUNK_BINNED || kind == CHUNK_FAST || kind == CHUNK_CACHED;
}

/* Where the walk could not go, or may have been misled, nothing can be said against a link. */
static bool is_unseen(const GlibcHeap *heap, Address address)
{
    Chunk chunk;
    const Arena *arena = glibc_arena_at(heap, address);
    if (arena && arena->in_flux)
        return true;
    const Mapping *mapping = mappings_find(&heap->subject->scene.mappings, address);
    return chunks_find(&heap->chunks, address, &chunk)
               ? chunk_kind(chunk) == CHUNK_UNKNOWN
               : heap->provider.why_unjudged && mapping && mapping->writable && address % CHUNK_ALIGNMENT == 0;
}

static LinkState follow(const GlibcHeap *heap, const FreeList *list, Address link, Chunk *chunk)
{
    Address start = link - (list->kind == CHUNK_CACHED ? HEADER_BYTES : 0);
    if (!link)
        return LINK_ENDS;
    if (!chunks_find_start(&heap->chunks, start, chunk) ||
        (chunk_kind(*chunk) != CHUNK_USED && !is_free(chunk_kind(*chunk))))
        return is_unseen(heap, start) ? LINK_UNSEEN : LINK_WILD;
    if (list->size && chunk_size(*chunk) != list->size)
        return is_unseen(heap, start) ? LINK_UNSEEN : LINK_WILD;
    return is_free(chunk_kind(*chunk)) ? LINK_FREE_ALREADY : LINK_SOUND;
}

/* Safe-linking keeps a link mixed with the number of its own page. */
static Address next_link(const GlibcHeap *heap, Chunk chunk, bool is_mixed)
{
    Address slot = chunk_start(chunk) + HEADER_BYTES;
    return glibc_word(heap, slot) ^ (is_mixed ? slot >> LINK_KEY_SHIFT : 0);
}

typedef struct {
    size_t length;
    bool is_whole;
} Reach;

static Reach reach_if(const GlibcHeap *heap, const FreeList *list, bool is_mixed)
{
    size_t length = 0, most = min_u64(heap->chunks.count, list->kind == CHUNK_CACHED ? MAX_CACHED_CHUNKS : SIZE_MAX);
    Chunk chunk;
    LinkState state = follow(heap, list, list->first, &chunk);
    for (; state == LINK_SOUND && length < most; length++)
        state = follow(heap, list, next_link(heap, chunk, is_mixed), &chunk);
    return (Reach){length, state == LINK_ENDS};
}

/* The list itself tells, as some distributions have added safe-linking to older versions. */
static bool has_mixed_links(const GlibcHeap *heap, const FreeList *list)
{
    if (heap->version >= FIRST_SAFE_LINKING)
        return true;
    Reach plain = reach_if(heap, list, false);
    if (plain.is_whole)
        return false;
    Reach mixed = reach_if(heap, list, true);
    return mixed.is_whole || mixed.length > plain.length;
}

size_t list_length(const GlibcHeap *heap, const FreeList *list)
{
    Reach reach = reach_if(heap, list, has_mixed_links(heap, list));
    return reach.is_whole ? reach.length : 0;
}

static const char *list_name(ChunkKind kind)
{
    return kind == CHUNK_FAST ? "a fast bin" : kind == CHUNK_CACHED ? "a tcache" : "a bin";
}

static HeapDamage overwritten_link(Chunk chunk, Address slot, uint64_t word)
{
    Range block = chunk_block(chunk);
    return (HeapDamage){.address = slot,
                        .text =
                            format_text("the free %lu-byte block at 0x%lx, in %s, was written to after it was freed: "
                                        "its link at offset %lu is now 0x%lx",
                                        block.end - block.start, block.start, list_name(chunk_kind(chunk)),
                                        slot - block.start, word)};
}

void list_take(GlibcHeap *heap, const FreeList *list)
{
    bool is_mixed = has_mixed_links(heap, list);
    Chunk chunk, holder = {0};
    LinkState state = follow(heap, list, list->first, &chunk);
    for (; state == LINK_SOUND; state = follow(heap, list, next_link(heap, holder, is_mixed), &chunk))
        chunk_set_kind(holder = chunk, list->kind);
    if (state == LINK_FREE_ALREADY) {
        Range block = chunk_block(chunk);
        glibc_complain(heap, list->in_flux || heap->threads_in_malloc.count > 0,
                       (HeapDamage){.address = block.start,
                                    .text = format_text(
                                        "the %lu-byte block at 0x%lx was freed twice: it is in %s, and again in %s",
                                        block.end - block.start, block.start, list_name(chunk_kind(chunk)),
                                        list_name(list->kind))});
    } else if (state == LINK_WILD && holder.run) {
        Address slot = chunk_start(holder) + HEADER_BYTES;
        glibc_complain(heap, list->in_flux, overwritten_link(holder, slot, glibc_word(heap, slot)));
    } else if (state == LINK_WILD) {
        glibc_complain(heap, list->in_flux,
                       (HeapDamage){.address = list->slot,
                                    .text = format_text("%s begins with 0x%lx, which is no free block of its size; one "
                                                        "that it held was probably written to after it was freed",
                                                        list_name(list->kind), list->first)});
    }
}

void lists_take_fast_bins(GlibcHeap *heap)
{
    VECTOR_EACH (arena, &heap->arenas) {
        for (size_t i = 0; heap->layout->fast_bins && i < FAST_BIN_COUNT; i++) {
            Address slot = arena->state.start + heap->layout->fast_bins + i * sizeof(Address);
            list_take(heap, &(FreeList){slot, glibc_peek(heap, slot), MIN_CHUNK_BYTES + i * CHUNK_ALIGNMENT, CHUNK_FAST,
                                        arena->in_flux});
        }
    }
}

static bool may_be_in_bin(const GlibcHeap *heap, const Arena *arena, Address link)
{
    Chunk chunk;
    return arena_has_bin(heap, arena, link) ||
           (chunks_find_start(&heap->chunks, link, &chunk) && chunk_kind(chunk) == CHUNK_BINNED) ||
           is_unseen(heap, link);
}

/* Of two links that disagree, the one that leads nowhere is to blame. */
static void verify_link(GlibcHeap *heap, const Arena *arena, Chunk chunk, size_t offset, size_t opposite)
{
    Address slot = chunk_start(chunk) + offset, link = glibc_word(heap, slot);
    if (may_be_in_bin(heap, arena, link)) {
        Address back = glibc_word(heap, link + opposite);
        if (back == chunk_start(chunk) || is_unseen(heap, link) || !may_be_in_bin(heap, arena, back))
            return;
    }
    glibc_complain(heap, arena->in_flux, overwritten_link(chunk, slot, link));
}

void lists_verify_bins(GlibcHeap *heap)
{
    const size_t forward = HEADER_BYTES, backward = HEADER_BYTES + sizeof(Address);
    VECTOR_EACH (run, &heap->chunks.runs) {
        const Arena *arena = glibc_arena_at(heap, run->range.start);
        for (Chunk chunk = {run, 0}; arena && chunk.place < run->entries.count; chunk.place++) {
            size_t number = run->first_number + chunk.place;
            if (number % PROGRESS_CHUNKS == 0 && !progress_step("checking the free lists", number, heap->chunks.count))
                return;
            if (chunk_kind(chunk) != CHUNK_BINNED || glibc_has_enough_damage(heap))
                continue;
            size_t before = heap->provider.damage.count;
            verify_link(heap, arena, chunk, forward, backward);
            if (heap->provider.damage.count == before)
                verify_link(heap, arena, chunk, backward, forward);
        }
    }
}
