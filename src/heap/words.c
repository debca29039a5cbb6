#include "heap/words.h"

#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/cgroup.h"
#include "base/index.h"
#include "base/progress.h"
#include "base/system.h"
#include "heap/extract.h"
#include "target/core.h"

enum { CHUNK_PAGES = 64, CHUNK_BYTES = CHUNK_PAGES * PAGE_BYTES, WINDOWS = 64, MAX_ASKED_SHARED = 256 * MIB };

static_assert(PAGE_WORDS * sizeof(uint64_t) == PAGE_BYTES, "an extract is of one page");

/* A chunk of memory as it was read. Each chunk has one window that it can be in. */
typedef struct {
    Address start;
    uint64_t readable; /* a bit for each page */
} Window;

/* What is kept of a chunk. */
typedef struct {
    Address start;
    uint64_t kept;                         /* a bit for each page */
    const PageExtract *pages[CHUNK_PAGES]; /* NULL without pointers */
    uint16_t counts[CHUNK_PAGES];          /* of their words, to guess where one is */
} Chunk;

struct WordCache {
    const Target *target;
    const MappingList *mappings;
    Pagemap pagemap;
    bool frozen;

    Window windows[WINDOWS];
    size_t window_count; /* that are used; a power of two */
    char *window_bytes;
    Range latest_fill;

    VECTOR(Chunk) chunks;
    Index places;
    size_t latest;
    Range pointers; /* the values that they can have */
    char *arena;
    size_t capacity;
    size_t used;
    bool overflowed;
    Range latest_kept;
    const PageExtract *latest_read;
    bool is_expanded; /* all of that one is in `page` */
    uint64_t page[PAGE_WORDS];
};

/* We may share a cgroup with the target, and must not be the one who fills it. */
static void make_arena(WordCache *cache)
{
    cache->capacity = align_down(memory_headroom() / 2, PAGE_BYTES);
    while (cache->capacity > 0 && !(cache->arena = scratch_map(cache->capacity)))
        cache->capacity /= 2;
    prefer_huge_pages(cache->arena, cache->capacity);
    VECTOR_EACH (mapping, cache->mappings)
        if (mapping->range.end <= INT64_MAX)
            cache->pointers = range_union(cache->pointers, mapping->range);
}

static WordCache *create(const Target *target, const MappingList *mappings)
{
    WordCache *cache = NEW(WordCache);
    cache->target = target;
    cache->mappings = mappings;
    cache->window_count = WINDOWS;
    cache->window_bytes = allocate_pages((size_t)WINDOWS * CHUNK_BYTES);
    cache->pagemap.fd = target_is_live(target) ? target_open_file(target, "pagemap", O_RDONLY) : -1;
    return cache;
}

WordCache *word_cache_create(const Target *target, const MappingList *mappings)
{
    WordCache *cache = create(target, mappings);
    if (target_is_live(target))
        make_arena(cache);
    return cache;
}

WordCache *word_cache_create_like(const WordCache *cache)
{
    WordCache *other = create(cache->target, cache->mappings);
    word_cache_keep_nothing(other);
    other->frozen = cache->frozen;
    return other;
}

void word_cache_destroy(WordCache **cache)
{
    if (!*cache)
        return;
    scratch_unmap((*cache)->arena, (*cache)->capacity);
    free((*cache)->window_bytes);
    free((*cache)->chunks.items);
    index_deinit(&(*cache)->places);
    system_close(&(*cache)->pagemap.fd);
    free(*cache);
    *cache = NULL;
}

ALWAYS_INLINE unsigned page_in_chunk(Address address)
{
    return address % CHUNK_BYTES / PAGE_BYTES;
}

/* How much of the range is in its first page, or other such unit. */
ALWAYS_INLINE size_t first_part(Range range, size_t unit)
{
    return min_u64(range.end - range.start, unit - range.start % unit);
}

ALWAYS_INLINE Chunk *find_chunk(WordCache *cache, Address address)
{
    Address start = align_down(address, CHUNK_BYTES);
    if (cache->latest >= cache->chunks.count || cache->chunks.items[cache->latest].start != start)
        cache->latest = index_find(&cache->places, start);
    return cache->latest == NOT_INDEXED ? NULL : &cache->chunks.items[cache->latest];
}

ALWAYS_INLINE bool is_kept(const Chunk *chunk, Address address)
{
    return chunk && (chunk->kept >> page_in_chunk(address) & 1);
}

static void keep_page(WordCache *cache, Address page, const uint64_t *words)
{
    Chunk *chunk = find_chunk(cache, page);
    if (is_kept(chunk, page) || (cache->overflowed |= cache->capacity - cache->used < MAX_EXTRACT_BYTES))
        return;
    if (!chunk) {
        index_intern(&cache->places, align_down(page, CHUNK_BYTES), cache->chunks.count);
        chunk = VECTOR_ADD(&cache->chunks);
        chunk->start = align_down(page, CHUNK_BYTES);
    }
    PageExtract *extract = (PageExtract *)(cache->arena + cache->used);
    size_t size = extract_make(extract, words, cache->pointers);
    cache->used += size;
    chunk->pages[page_in_chunk(page)] = size ? extract : NULL;
    chunk->counts[page_in_chunk(page)] = (uint16_t)(size ? (size - sizeof *extract) / sizeof *words : 0);
    chunk->kept |= 1UL << page_in_chunk(page);
}

/* The first page from this one on that has contents, or has none. It stays within the mapping, as the next may be a
 * device's. A page of a shared mapping can hold data without being in the target's page tables, but reading a hole
 * fills it, so only small ones are read whole. */
static Address end_of_run(WordCache *cache, Address page, Address limit, bool with_contents)
{
    const Mapping *mapping = mappings_find(cache->mappings, page);
    if (!mapping)
        return page;
    limit = min_u64(limit, mapping->range.end);
    if (mapping->readable ? mapping->shared && mapping->range.end - mapping->range.start <= MAX_ASKED_SHARED
                          : mapping->shared || mapping->path[0] == '/')
        return mapping->readable == with_contents ? limit : page;
    while (page < limit && pagemap_has_contents(&cache->pagemap, (Range){page, mapping->range.end}) == with_contents)
        page += PAGE_BYTES;
    return page;
}

/* How much to pass over, of a range whose first page cannot be read. */
static size_t missing_part(WordCache *cache, Range range)
{
    const Core *core = target_core(cache->target);
    Address page = align_down(range.start, PAGE_BYTES);
    Address end = cache->frozen ? page
                  : core        ? align_down(core_next_segment(core, page), PAGE_BYTES)
                                : end_of_run(cache, page, range.end, false);
    return end > page ? min_u64(end, range.end) - range.start : first_part(range, PAGE_BYTES);
}

/* A reader that goes on where it left off gets more each time; one that jumps about gets what it asks for. */
static size_t bytes_to_fill(const WordCache *cache, Address page, Range wanted)
{
    size_t ahead =
        page - cache->latest_fill.end < CHUNK_BYTES / 8 ? 4 * (cache->latest_fill.end - cache->latest_fill.start) : 0;
    size_t asked = align_up(min_u64(wanted.end - page, CHUNK_BYTES), PAGE_BYTES);
    return min_u64(max_u64(asked, ahead), CHUNK_BYTES - page % CHUNK_BYTES);
}

ALWAYS_INLINE void *in_window(const WordCache *cache, Address address)
{
    return cache->window_bytes + (address & (cache->window_count * CHUNK_BYTES - 1));
}

static NOINLINE bool fill(WordCache *cache, size_t place, Range wanted)
{
    Address page = align_down(wanted.start, PAGE_BYTES);
    size_t size = bytes_to_fill(cache, page, wanted);
    if (target_is_live(cache->target))
        size = end_of_run(cache, page, page + size, true) - page;
    char *bytes = in_window(cache, page);
    Window *window = &cache->windows[place];
    if (window->start != align_down(page, CHUNK_BYTES))
        *window = (Window){.start = align_down(page, CHUNK_BYTES)};
    size = align_down(target_read(cache->target, page, bytes, size), PAGE_BYTES);
    for (size_t at = 0; at < size; at += PAGE_BYTES) {
        window->readable |= 1UL << page_in_chunk(page + at);
        if (target_is_live(cache->target))
            keep_page(cache, page + at, (const uint64_t *)(bytes + at));
    }
    cache->latest_fill = size ? (Range){page, page + size} : cache->latest_fill;
    return size > 0;
}

static const uint64_t *read_words(void *context, Range range, size_t *size)
{
    WordCache *cache = context;
    size_t place = range.start / CHUNK_BYTES & (cache->window_count - 1);
    const Window *window = &cache->windows[place];
    bool is_there =
        window->start == align_down(range.start, CHUNK_BYTES) && (window->readable >> page_in_chunk(range.start) & 1);
    const uint64_t *copied = unlikely(!is_there) && cache->frozen ? target_copied(cache->target, range.start) : NULL;
    if (copied) {
        *size = first_part(range, PAGE_BYTES);
        return copied;
    }
    if (unlikely(!is_there) && (cache->frozen || !fill(cache, place, range))) {
        *size = missing_part(cache, range);
        return NULL;
    }
    *size = first_part(range, PAGE_BYTES);
    return in_window(cache, range.start);
}

static void foresee_words(void *context, Range range)
{
    const WordCache *cache = context;
    __builtin_prefetch(in_window(cache, range.start));
}

/* A page that is asked for twice in a row is probably being read in order, and is expanded whole. */
static const uint64_t *read_pointers(void *context, Range range, size_t *size)
{
    WordCache *cache = context;
    const Chunk *chunk = find_chunk(cache, range.start);
    if (!is_kept(chunk, range.start) && !cache->frozen)
        return read_words(cache, range, size);
    *size = first_part(range, chunk ? PAGE_BYTES : CHUNK_BYTES);
    const PageExtract *extract = chunk ? chunk->pages[page_in_chunk(range.start)] : NULL;
    if (!extract)
        return NULL;
    size_t first = range.start % PAGE_BYTES / sizeof(uint64_t);
    if (extract != cache->latest_read)
        extract_expand(extract, first, first + *size / sizeof(uint64_t), cache->page);
    else if (!cache->is_expanded)
        extract_expand(extract, 0, PAGE_WORDS, cache->page);
    cache->is_expanded = extract == cache->latest_read;
    cache->latest_read = extract;
    return cache->page + first;
}

static void foresee_pointers(void *context, Range range)
{
    const Chunk *chunk = find_chunk(context, range.start);
    const PageExtract *extract = chunk ? chunk->pages[page_in_chunk(range.start)] : NULL;
    if (!extract)
        return;
    size_t guess = chunk->counts[page_in_chunk(range.start)] * (range.start % PAGE_BYTES) / PAGE_BYTES;
    __builtin_prefetch(&extract->masks[range.start % PAGE_BYTES / sizeof(uint64_t) / 64]);
    __builtin_prefetch(extract->before);
    __builtin_prefetch(&extract->words[guess]);
}

WordSource word_cache_source(WordCache *cache)
{
    return (WordSource){read_words, foresee_words, cache};
}

WordSource word_cache_pointers(WordCache *cache)
{
    return target_is_live(cache->target) ? (WordSource){read_pointers, foresee_pointers, cache}
                                         : word_cache_source(cache);
}

void word_cache_keep(WordCache *cache, Range range)
{
    if (range.start >= range.end || (range.start >= cache->latest_kept.start && range.end <= cache->latest_kept.end))
        return;
    range = cache->latest_kept = (Range){align_down(range.start, PAGE_BYTES), align_up(range.end, PAGE_BYTES)};
    for (size_t size; range.start < range.end && !cache->overflowed && !progress_is_cancelled(); range.start += size) {
        size = PAGE_BYTES;
        if (!is_kept(find_chunk(cache, range.start), range.start))
            read_words(cache, range, &size);
    }
}

/* Two windows stay in the processor's cache. */
void word_cache_keep_nothing(WordCache *cache)
{
    cache->window_count = 2;
    cache->overflowed = true;
}

bool word_cache_is_whole(const WordCache *cache)
{
    return !cache->overflowed;
}

void word_cache_freeze(WordCache *cache)
{
    cache->frozen = true;
}
