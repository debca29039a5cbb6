#include "heap/glibc/chunks.h"

#include <stdlib.h>

#include "target/target.h"

enum { CHUNKS_PER_BUCKET = 4 };

ChunkRun *chunks_begin_run(ChunkIndex *index, Address start)
{
    ChunkRun *run = VECTOR_ADD(&index->runs);
    run->range = (Range){start, start};
    return run;
}

static void fill_buckets(ChunkRun *run)
{
    uint64_t size = run->range.end - run->range.start;
    run->shift = log2_floor(size / run->entries.count * CHUNKS_PER_BUCKET);
    size_t count = ((size - 1) >> run->shift) + 1;
    run->buckets = allocate(count + 1, sizeof *run->buckets);
    for (size_t place = 1; place < run->entries.count; place++) /* counted first, as that needs no branch */
        run->buckets[((chunk_start((Chunk){run, place}) - run->range.start - 1) >> run->shift) + 1]++;
    for (size_t i = 1; i <= count; i++)
        run->buckets[i] += run->buckets[i - 1];
}

void chunks_finish(ChunkIndex *index)
{
    size_t kept = 0;
    VECTOR_EACH (run, &index->runs)
        if (run->entries.count > 0)
            index->runs.items[kept++] = *run;
    index->runs.count = kept;
    ranges_sort(index->runs.items, kept, sizeof(ChunkRun));
    VECTOR_EACH (run, &index->runs) {
        fill_buckets(run);
        run->first_number = index->count;
        index->count += run->entries.count;
    }
}

void chunks_deinit(ChunkIndex *index)
{
    VECTOR_EACH (run, &index->runs) {
        free(run->entries.items);
        free(run->buckets);
    }
    free(index->runs.items);
}

ALWAYS_INLINE const ChunkRun *run_at(const ChunkIndex *index, Address address)
{
    const ChunkRun *run = index->runs.items;
    for (size_t count = index->runs.count; count > 1; count -= count / 2)
        run += run[count / 2].range.start <= address ? count / 2 : 0;
    return index->runs.count > 0 && range_holds(run->range, address) ? run : NULL;
}

bool chunks_find(const ChunkIndex *index, Address address, Chunk *chunk)
{
    const ChunkRun *run = run_at(index, address);
    if (!run)
        return false;
    uint64_t offset = address - run->range.start, key = offset / CHUNK_ALIGNMENT << KIND_BITS | KIND_MASK;
    const uint32_t *bucket = &run->buckets[offset >> run->shift];
    size_t place = bucket[0];
    for (size_t count = bucket[1] - place + 1; count > 1; count -= count / 2)
        place += run->entries.items[place + count / 2] <= key ? count / 2 : 0;
    *chunk = (Chunk){run, place};
    return true;
}

bool chunks_find_start(const ChunkIndex *index, Address address, Chunk *chunk)
{
    return chunks_find(index, address, chunk) && chunk_start(*chunk) == address;
}

size_t chunks_foresee(const ChunkIndex *index, Address address)
{
    const ChunkRun *run = run_at(index, address);
    if (!run)
        return 0;
    size_t place = run->buckets[(address - run->range.start) >> run->shift];
    __builtin_prefetch(&run->entries.items[place]);
    return run->first_number + place;
}
