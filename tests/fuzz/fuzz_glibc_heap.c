/* Core files, as far as glibc's heap and the split of their memory. A changed byte seldom lands in malloc's few words,
 * so each input is damaged further, in words that are not zero, and in ways that look almost right. */
#include "core_input.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/system.h"
#include "footprint/footprint.h"
#include "target/core.h"

enum { MAX_CHANGES = 64 };

static uint64_t next_random(uint64_t *state)
{
    return *state = hash_word(*state, 1);
}

static uint64_t twist(uint64_t word, uint64_t other, uint64_t random)
{
    const uint64_t choices[] = {
        0, other, word ^ 1, word ^ 2, word + 16, word - 16, word + PAGE_BYTES, word ^ 1UL << random % 64, -word};
    return choices[(random >> 8) % COUNT_OF(choices)];
}

static void damage(const Core *core, int fd, const uint8_t *data, size_t size)
{
    VECTOR(size_t) places = {0};
    uint64_t state = size, word, other;
    for (size_t at = 0; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, data + at, sizeof word);
        state = hash_word(state, word);
    }
    VECTOR_EACH (segment, &core->segments) {
        const Mapping *mapping = mappings_find(&core->mappings, segment->range.start);
        size_t end = min_u64(size, segment->offset + segment->range.end - segment->range.start);
        for (size_t at = segment->offset; mapping && mapping->writable && at < end && end - at >= sizeof word;
             at += sizeof word)
            if (memcmp(data + at, &(uint64_t){0}, sizeof word) != 0)
                *VECTOR_ADD(&places) = at;
    }
    for (size_t changes = next_random(&state) % MAX_CHANGES; places.count > 0 && changes > 0; changes--) {
        size_t at = places.items[next_random(&state) % places.count];
        memcpy(&word, data + at, sizeof word);
        memcpy(&other, data + places.items[next_random(&state) % places.count], sizeof other);
        word = twist(word, other, next_random(&state));
        if (pwrite(fd, &word, sizeof word, (off_t)at) != sizeof word)
            __builtin_trap();
    }
    free(places.items);
}

/* Whatever the damage, a block that is listed must be found, and explained. */
static void check_block(void *context, const GraphEntry *entry)
{
    HeapProvider *provider = context;
    GraphBlock found;
    CLEANUP(block_report_deinit) BlockReport report = {0};
    if (!provider->graph->find(provider->graph, entry->block.range.start, &found) ||
        found.number != entry->block.number || !provider->explain(provider, entry->block.range.start, &report) ||
        report.state != BLOCK_IN_USE)
        __builtin_trap();
}

static Error *examine(Subject *subject)
{
    CLEANUP(heap_close) Heap *heap;
    Error *error = heap_open(subject, HEAP_NATIVE, &heap);
    if (error || (error = heap_verify(heap)))
        return error;
    HeapProvider *provider = heap_provider(heap);
    provider->graph->each(provider->graph, check_block, provider);
    CLEANUP(footprint_deinit) Footprint footprint;
    return footprint_measure(subject, &heap, 1, &footprint);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_core(data, size, damage, examine);
    return 0;
}
