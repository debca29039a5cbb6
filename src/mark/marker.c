#include "mark/marker.h"

/* Each block costs three misses of the cache: its slot, its mark and its words. So that they overlap, a pointer and
 * then its block each wait a while in a queue. */
enum { WAITING_WORDS = 16, WAITING_BLOCKS = 16 };

/* Once one range has led to so many blocks, its rest waits until they are done. */
enum { MAX_FAN_OUT = 1024 };

typedef struct {
    const Marker *marker;
    Mark mark;
    size_t leader; /* the lost block that this flood began at */
    size_t count;  /* of the marker's pending blocks */
    size_t words_in;
    size_t words_out;
    uint64_t *words;
} Flood;

ALWAYS_INLINE void reach(Flood *flood, const GraphBlock *block)
{
    const Marker *marker = flood->marker;
    uint8_t *mark = &marker->marks[block->number];
    if (*mark == MARK_NONE) {
        *mark = (uint8_t)flood->mark;
        marker->pending[flood->count++] = block->range;
    } else if (*mark == MARK_DIRECT && block->number != flood->leader) {
        *mark = MARK_INDIRECT;
    }
}

static void visit(Flood *flood, uint64_t word)
{
    const HeapGraph *graph = flood->marker->graph;
    GraphBlock block;
    if (graph->find(graph, word, &block))
        reach(flood, &block);
    if (graph->nested_count && graph->find_outer(graph, word, &block))
        reach(flood, &block);
}

static void enqueue(Flood *flood, uint64_t word)
{
    const Marker *marker = flood->marker;
    __builtin_prefetch(&marker->marks[marker->graph->foresee(marker->graph, word)], 1);
    if (flood->words_in - flood->words_out == WAITING_WORDS)
        visit(flood, flood->words[flood->words_out++ % WAITING_WORDS]);
    flood->words[flood->words_in++ % WAITING_WORDS] = word;
}

ALWAYS_INLINE bool within(Range bounds, uint64_t word)
{
    return word - bounds.start < bounds.end - bounds.start;
}

static void scan(void *context, Range range)
{
    Flood *flood = context;
    const Marker *marker = flood->marker;
    const Range bounds = marker->graph->bounds;
    range = (Range){align_up(range.start, sizeof(uint64_t)), align_down(range.end, sizeof(uint64_t))};
    for (size_t size, first = flood->count; range.start < range.end; range.start += size) {
        /* The rest takes the room of its block, so a block that nested ones cut into parts has none to give. */
        if (unlikely(flood->count - first > MAX_FAN_OUT) && !marker->graph->nested_count) {
            marker->pending[flood->count++] = marker->pending[first];
            marker->pending[first] = range;
            return;
        }
        const uint64_t *words = marker->words.read(marker->words.context, range, &size);
        for (size_t i = 0, count = words ? size / sizeof *words : 0; i < count; i++)
            if (unlikely(within(bounds, words[i])))
                enqueue(flood, words[i]);
    }
}

static void drain(Flood *flood)
{
    const Marker *marker = flood->marker;
    uint64_t words[WAITING_WORDS];
    Range blocks[WAITING_BLOCKS];
    flood->words = words;
    for (size_t in = 0, out = 0;;) {
        while (in - out < WAITING_BLOCKS && flood->count > 0)
            marker->words.foresee(marker->words.context,
                                  blocks[in++ % WAITING_BLOCKS] = marker->pending[--flood->count]);
        if (in > out)
            graph_each_own_part(marker->graph, blocks[out++ % WAITING_BLOCKS], scan, flood);
        else if (flood->words_in > flood->words_out)
            visit(flood, words[flood->words_out++ % WAITING_WORDS]);
        else
            break;
    }
    flood->words = NULL;
}

void marker_add_roots(const Marker *marker, Range roots)
{
    marker->pending[0] = roots;
    drain(&(Flood){.marker = marker, .mark = MARK_REACHABLE, .count = 1});
}

void marker_add_root(const Marker *marker, uint64_t word)
{
    Flood flood = {.marker = marker, .mark = MARK_REACHABLE};
    if (within(marker->graph->bounds, word))
        visit(&flood, word);
    drain(&flood);
}

static void mark_if_pinned(void *context, const GraphEntry *entry)
{
    const Marker *marker = context;
    if (!entry->pinned || marker->marks[entry->block.number] != MARK_NONE)
        return;
    marker->marks[entry->block.number] = MARK_REACHABLE;
    marker_add_roots(marker, entry->block.range);
}

static void classify(void *context, const GraphEntry *entry)
{
    const Marker *marker = context;
    if (marker->marks[entry->block.number] != MARK_NONE)
        return;
    marker->marks[entry->block.number] = MARK_DIRECT;
    marker->pending[0] = entry->block.range;
    drain(&(Flood){.marker = marker, .mark = MARK_INDIRECT, .leader = entry->block.number, .count = 1});
}

void marker_finish(const Marker *marker)
{
    marker->graph->each(marker->graph, mark_if_pinned, (void *)marker);
    marker->graph->each(marker->graph, classify, (void *)marker);
}
