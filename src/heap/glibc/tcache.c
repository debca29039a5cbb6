#include "heap/glibc/tcache.h"

#include <stdlib.h>

#include "heap/glibc/flux.h"
#include "heap/glibc/lists.h"
#include "heap/thread_stacks.h"

enum { SMALL_BINS = 64, MAX_BINS = 76, MAX_TCACHE_WORDS = 95 };

/* Thread-local variables lie below the thread pointer. Libc's are together, unless it is linked in. */
enum { MAX_LOCAL_BYTES = MIB, LIBC_LOCAL_BYTES = 256, STATIC_LOCAL_BYTES = 64 * KIB, NEIGHBOUR_BYTES = 16 };

/* A count for each bin, and then the first link of each. */
typedef struct {
    uint64_t chunk_size;
    size_t bins;
    size_t count_bytes;
    bool counts_room; /* and not chunks */
} TcacheLayout;

static const TcacheLayout layouts[] = {
    {SMALLEST_TCACHE_CHUNK, SMALL_BINS, 1, false}, /* 2.26 to 2.29 */
    {0x290, SMALL_BINS, 2, false},                 /* 2.30 to 2.41 */
    {0x300, MAX_BINS, 2, true},                    /* since 2.42, */
    {0x310, MAX_BINS, 2, true},                    /* which sometimes asks for more */
};

typedef struct {
    Chunk chunk;
    const TcacheLayout *layout;
    uint64_t words[MAX_TCACHE_WORDS];
} Tcache;

/* Malloc hands out a little more where the rest would be too small for a chunk. */
static bool read_tcache(const GlibcHeap *heap, Address block, Tcache *tcache)
{
    if (!chunks_find_start(&heap->chunks, block - HEADER_BYTES, &tcache->chunk) ||
        chunk_kind(tcache->chunk) != CHUNK_USED)
        return false;
    for (const TcacheLayout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++) {
        tcache->layout = layout;
        if (chunk_size(tcache->chunk) - layout->chunk_size < MIN_CHUNK_BYTES)
            return glibc_words(heap, block, tcache->words, layout->bins * (layout->count_bytes + 8) / 8);
    }
    return false;
}

static size_t count_of(const Tcache *tcache, size_t bin)
{
    size_t bits = tcache->layout->count_bytes * 8;
    return tcache->words[bin * bits / 64] >> bin * bits % 64 & ((1UL << bits) - 1);
}

static FreeList list_of(const Tcache *tcache, size_t bin)
{
    size_t place = tcache->layout->bins * tcache->layout->count_bytes / sizeof(uint64_t) + bin;
    return (FreeList){.slot = chunk_block(tcache->chunk).start + place * sizeof(uint64_t),
                      .first = tcache->words[place],
                      .size = bin < SMALL_BINS ? MIN_CHUNK_BYTES + bin * CHUNK_ALIGNMENT : 0,
                      .kind = CHUNK_CACHED};
}

/* Whether every list is as long as its count says. Some versions count the room that is left, from a tunable limit. */
static bool is_consistent(const GlibcHeap *heap, const Tcache *tcache, size_t *chunks)
{
    *chunks = 0;
    for (size_t bin = 0, limit = 0; bin < tcache->layout->bins; bin++) {
        FreeList list = list_of(tcache, bin);
        size_t length = list.first ? list_length(heap, &list) : 0, count = count_of(tcache, bin);
        limit = bin == 0 ? count + length : limit;
        if ((list.first && !length) ||
            (tcache->layout->counts_room ? !limit || count + length != limit : count != length))
            return false;
        *chunks += length;
    }
    return true;
}

static void take(GlibcHeap *heap, const Tcache *tcache, bool in_flux)
{
    chunk_set_kind(tcache->chunk, CHUNK_TCACHE);
    for (size_t bin = 0; bin < tcache->layout->bins; bin++) {
        FreeList list = list_of(tcache, bin);
        list.in_flux = in_flux;
        list_take(heap, &list);
    }
}

static bool is_arena(const GlibcHeap *heap, Address address)
{
    const Arena *arena = glibc_arena_at(heap, address);
    return address == heap->arenas.items->state.start || (arena && arena->state.start == address);
}

/* How far below the thread pointer a thread keeps the address of its arena, or 0. */
static size_t find_arena_variable(const GlibcHeap *heap)
{
    VECTOR_EACH (thread, &heap->subject->threads) {
        Address pointer = thread->thread.thread_pointer;
        const Mapping *mapping = mappings_find(&heap->subject->scene.mappings, pointer);
        size_t reach = mapping ? min_u64(MAX_LOCAL_BYTES, pointer - mapping->range.start) : 0;
        for (size_t depth = sizeof(Address); depth <= reach; depth += sizeof(Address))
            if (is_arena(heap, glibc_word(heap, pointer - depth)))
                return depth;
    }
    return 0;
}

/* A damaged tcache is believed only where the variable usually is. */
static bool is_tcache_variable(const GlibcHeap *heap, size_t depth, bool may_be_damaged)
{
    VECTOR_EACH (thread, &heap->subject->threads) {
        Tcache tcache;
        size_t chunks;
        if (read_tcache(heap, glibc_word(heap, thread->thread.thread_pointer - depth), &tcache) &&
            (may_be_damaged || is_consistent(heap, &tcache, &chunks)))
            return true;
    }
    return false;
}

/* The nearest to the arena's variable that fits, or 0. */
static size_t find_tcache_variable(const GlibcHeap *heap)
{
    size_t known = find_arena_variable(heap), reach = heap->is_static ? STATIC_LOCAL_BYTES : LIBC_LOCAL_BYTES;
    for (size_t distance = sizeof(Address); known && distance <= reach; distance += sizeof(Address)) {
        bool may_be_damaged = distance <= NEIGHBOUR_BYTES || (!heap->is_static && !heap->layout->fast_bins);
        if (is_tcache_variable(heap, known + distance, may_be_damaged))
            return known + distance;
        if (distance < known && is_tcache_variable(heap, known - distance, may_be_damaged))
            return known - distance;
    }
    return 0;
}

/* A thread that a fork has left behind keeps its tcache. Where neither registers nor a stack lead to one, it is known
 * only by what it holds. */
void tcaches_take(GlibcHeap *heap)
{
    Tcache tcache;
    size_t depth = find_tcache_variable(heap), chunks;
    VECTOR_EACH (thread, &heap->subject->threads)
        if (depth && read_tcache(heap, glibc_word(heap, thread->thread.thread_pointer - depth), &tcache))
            take(heap, &tcache, flux_has_thread(heap, thread->thread.tid));
    StackRanges finished = depth ? finished_stacks(heap->subject) : (StackRanges){0};
    VECTOR_EACH (stack, &finished)
        if (read_tcache(heap, glibc_peek(heap, stack->end - depth), &tcache) && is_consistent(heap, &tcache, &chunks))
            take(heap, &tcache, false);
    free(finished.items);
    VECTOR_EACH (start, &heap->tcache_sized)
        if (read_tcache(heap, *start + HEADER_BYTES, &tcache) && is_consistent(heap, &tcache, &chunks) && chunks > 0)
            take(heap, &tcache, false);
}
