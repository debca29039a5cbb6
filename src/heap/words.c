#include "heap/words.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/cgroup.h"
#include "base/index.h"
#include "base/system.h"
#include "mark/roots.h"

enum { CHUNK_PAGES = 64, CHUNK_BYTES = CHUNK_PAGES * PAGE_BYTES, MAX_ASKED_SHARED = 256 * MIB };

typedef struct {
    Address start;
    uint64_t tried; /* a bit for each page */
    uint64_t readable;
    char *bytes;
} Chunk;

struct WordCache {
    const Target *target;
    const MappingList *mappings;
    VECTOR(Chunk) chunks;
    Index places;
    size_t latest;
    char *arena;
    size_t capacity; /* in chunks */
    bool overflowed;
    bool frozen;
    Pagemap pagemap;
    uint64_t words[CHUNK_BYTES / sizeof(uint64_t)];
};

WordCache *word_cache_create(const Target *target, const MappingList *mappings)
{
    WordCache *cache = NEW(WordCache);
    cache->target = target;
    cache->mappings = mappings;
    /* We may share a cgroup with the target, and must not be the one who fills it. */
    cache->capacity = memory_headroom() / 2 / CHUNK_BYTES;
    while (cache->capacity > 0 && !(cache->arena = scratch_map(cache->capacity * CHUNK_BYTES)))
        cache->capacity /= 2;
    prefer_huge_pages(cache->arena, cache->capacity * CHUNK_BYTES);
    cache->pagemap.fd = target_open_file(target, "pagemap", O_RDONLY);
    return cache;
}

void word_cache_destroy(WordCache **cache)
{
    if (!*cache)
        return;
    scratch_unmap((*cache)->arena, (*cache)->capacity * CHUNK_BYTES);
    free((*cache)->chunks.items);
    index_deinit(&(*cache)->places);
    system_close(&(*cache)->pagemap.fd);
    free(*cache);
}

static Chunk *find_chunk(WordCache *cache, Address address)
{
    Address start = align_down(address, CHUNK_BYTES);
    if (cache->latest >= cache->chunks.count || cache->chunks.items[cache->latest].start != start)
        cache->latest = index_find(&cache->places, start);
    return cache->latest == NOT_INDEXED ? NULL : &cache->chunks.items[cache->latest];
}

/* NULL once the cache is full. */
static Chunk *add_chunk(WordCache *cache, Address address)
{
    size_t place = cache->chunks.count;
    if ((cache->overflowed |= place == cache->capacity))
        return NULL;
    Address start = align_down(address, CHUNK_BYTES);
    index_intern(&cache->places, start, place);
    Chunk *chunk = VECTOR_ADD(&cache->chunks);
    *chunk = (Chunk){.start = start, .bytes = cache->arena + place * CHUNK_BYTES};
    return chunk;
}

/* How far to read from a page: within its mapping, as the next may be a device's, and over no page that was never
 * touched. A page of a shared mapping can hold data without being in the target's page tables, but reading a hole
 * fills it, so only small ones are read whole. */
static Address end_of_contents(WordCache *cache, Address page, Address limit)
{
    const Mapping *mapping = mappings_find(cache->mappings, page);
    if (!mapping || !mapping->readable)
        return page;
    limit = min_u64(limit, mapping->range.end);
    if (mapping->shared && mapping->range.end - mapping->range.start <= MAX_ASKED_SHARED)
        return limit;
    while (page < limit && pagemap_has_contents(&cache->pagemap, (Range){page, mapping->range.end}))
        page += PAGE_BYTES;
    return page;
}

static void fill(WordCache *cache, Chunk *chunk, unsigned page)
{
    Address start = chunk->start + (Address)page * PAGE_BYTES;
    uint64_t later = chunk->tried >> page;
    size_t untried = later ? (size_t)__builtin_ctzll(later) : CHUNK_PAGES - page;
    size_t size = end_of_contents(cache, start, start + untried * PAGE_BYTES) - start;
    size_t pages = target_read(cache->target, start, chunk->bytes + (start - chunk->start), size) / PAGE_BYTES;
    chunk->readable |= pages ? UINT64_MAX >> (CHUNK_PAGES - pages) << page : 0;
    chunk->tried |= chunk->readable | 1UL << page;
}

static const uint64_t *read_directly(WordCache *cache, Range range, size_t *size)
{
    Address page = align_down(range.start, PAGE_BYTES), end = min_u64(range.end, page + CHUNK_BYTES);
    end = end - page > PAGE_BYTES ? min_u64(end, max_u64(end_of_contents(cache, page, end), range.start)) : end;
    size_t read =
        align_down(target_read(cache->target, range.start, cache->words, end - range.start), sizeof(uint64_t));
    *size = read ? read : *size;
    return read ? cache->words : NULL;
}

static const uint64_t *read_words(void *context, Range range, size_t *size)
{
    WordCache *cache = context;
    *size = min_u64(range.end, align_up(range.start + 1, PAGE_BYTES)) - range.start;
    Chunk *chunk = find_chunk(cache, range.start);
    unsigned page = range.start % CHUNK_BYTES / PAGE_BYTES;
    if (!chunk && !cache->frozen) {
        Address start = align_down(range.start, PAGE_BYTES);
        if (roots_may_be_sparse(&cache->pagemap, range) && end_of_contents(cache, start, start + PAGE_BYTES) == start)
            return NULL;
        if (!(chunk = add_chunk(cache, range.start)))
            return read_directly(cache, range, size);
    }
    if (chunk && !cache->frozen && !(chunk->tried >> page & 1))
        fill(cache, chunk, page);
    return chunk && (chunk->readable >> page & 1) ? (const uint64_t *)(chunk->bytes + range.start % CHUNK_BYTES) : NULL;
}

static void foresee_words(void *context, Range range)
{
    const Chunk *chunk = find_chunk(context, range.start);
    if (chunk) {
        __builtin_prefetch(chunk->bytes + range.start % CHUNK_BYTES);
        __builtin_prefetch(chunk->bytes + (range.end - 1) % CHUNK_BYTES);
    }
}

WordSource word_cache_source(WordCache *cache)
{
    return (WordSource){read_words, foresee_words, cache};
}

bool word_cache_is_whole(const WordCache *cache)
{
    return !cache->overflowed;
}

void word_cache_freeze(WordCache *cache)
{
    cache->frozen = true;
}
