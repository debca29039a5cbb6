/* The chunks of glibc's heap, in about six bytes each, and the way from an address to its chunk. */
#pragma once

#include "base/memory.h"

/* A chunk begins with the size of the one before it, which is that one's last word while it is in use. Its own size
 * follows, with three flags. */
enum { SIZE_OFFSET = 8, HEADER_BYTES = 16, CHUNK_ALIGNMENT = 16, MIN_CHUNK_BYTES = 32 };
enum { PREVIOUS_IN_USE = 1, IS_MAPPED = 2, IN_OTHER_ARENA = 4, SIZE_FLAGS = 7 };

typedef enum {
    CHUNK_USED,
    CHUNK_BINNED,
    CHUNK_FAST,
    CHUNK_CACHED,
    CHUNK_TOP,
    CHUNK_TCACHE, /* holds a thread's table of cached chunks */
    CHUNK_FENCE,  /* ends a stretch that does not hold the top */
    CHUNK_UNKNOWN /* a stretch that could not be walked */
} ChunkKind;

enum { KIND_BITS = 3, KIND_MASK = (1 << KIND_BITS) - 1 };

/* Chunks that follow one another without a gap. */
typedef struct {
    Range range;
    bool is_mapped;           /* it is one chunk with a mapping of its own, and borrows no word from a next one */
    VECTOR(uint32_t) entries; /* each is a chunk's offset in units of the alignment, above its kind */
    uint32_t *buckets;        /* for each 1 << shift bytes, the entry that holds the first of them */
    unsigned shift;
    size_t first_number;
} ChunkRun;

/* All zeros is an empty one. */
typedef struct {
    VECTOR(ChunkRun) runs;
    size_t count;
} ChunkIndex;

/* A place in an index. */
typedef struct {
    const ChunkRun *run;
    size_t place;
} Chunk;

/* Adds a run for chunks_add to fill. Runs may come in any order, but must not overlap. */
ChunkRun *chunks_begin_run(ChunkIndex *index, Address start);

/* Adds a chunk at the end of the latest run. */
static inline void chunks_add(ChunkIndex *index, uint64_t size, ChunkKind kind)
{
    ChunkRun *run = &index->runs.items[index->runs.count - 1];
    if (unlikely((run->range.end - run->range.start) / CHUNK_ALIGNMENT > UINT32_MAX >> KIND_BITS))
        run = chunks_begin_run(index, run->range.end);
    uint32_t entry = (uint32_t)((run->range.end - run->range.start) / CHUNK_ALIGNMENT << KIND_BITS | kind);
    if (likely(run->entries.count < run->entries.capacity))
        run->entries.items[run->entries.count++] = entry;
    else
        *VECTOR_ADD(&run->entries) = entry;
    run->range.end += size;
}

/* Orders and numbers them. Only then can they be looked up. */
void chunks_finish(ChunkIndex *index);

void chunks_deinit(ChunkIndex *index);

/* The chunk that holds the address, counting from its header. */
bool chunks_find(const ChunkIndex *index, Address address, Chunk *chunk);

/* The chunk whose header is just there. */
bool chunks_find_start(const ChunkIndex *index, Address address, Chunk *chunk);

/* Starts loading what chunks_find will need, and guesses the chunk's number. */
size_t chunks_foresee(const ChunkIndex *index, Address address);

static inline ChunkKind chunk_kind(Chunk chunk)
{
    return chunk.run->entries.items[chunk.place] & KIND_MASK;
}

static inline void chunk_set_kind(Chunk chunk, ChunkKind kind)
{
    uint32_t *entry = &chunk.run->entries.items[chunk.place];
    *entry = (*entry & ~(uint32_t)KIND_MASK) | kind;
}

static inline Address chunk_start(Chunk chunk)
{
    return chunk.place == chunk.run->entries.count
               ? chunk.run->range.end
               : chunk.run->range.start +
                     (Address)(chunk.run->entries.items[chunk.place] >> KIND_BITS) * CHUNK_ALIGNMENT;
}

static inline uint64_t chunk_size(Chunk chunk)
{
    return chunk_start((Chunk){chunk.run, chunk.place + 1}) - chunk_start(chunk);
}

/* What the program may use of it. */
static inline Range chunk_block(Chunk chunk)
{
    bool borrows = !chunk.run->is_mapped && chunk_kind(chunk) != CHUNK_TOP;
    return (Range){chunk_start(chunk) + HEADER_BYTES,
                   chunk_start((Chunk){chunk.run, chunk.place + 1}) + (borrows ? SIZE_OFFSET : 0)};
}
