#include "mark/marker.h"

typedef struct {
    const Marker *marker;
    Mark mark;
    size_t leader; /* the lost block that this flood began at */
    size_t count;
} Flood;

static void visit(Flood *flood, uint64_t word)
{
    const Marker *marker = flood->marker;
    MarkBlock block;
    if (!marker->find(marker->context, word, &block))
        return;
    uint8_t *mark = &marker->marks[block.number];
    if (*mark == MARK_NONE) {
        *mark = (uint8_t)flood->mark;
        marker->pending[flood->count++] = block.range;
    } else if (*mark == MARK_DIRECT && block.number != flood->leader) {
        *mark = MARK_INDIRECT;
    }
}

ALWAYS_INLINE bool within(MarkRange bounds, uint64_t word)
{
    return word - bounds.start < bounds.end - bounds.start;
}

static void drain(Flood *flood)
{
    const MarkRange bounds = flood->marker->bounds;
    const Marker *marker = flood->marker;
    while (flood->count > 0) {
        MarkRange range = marker->pending[--flood->count];
        range = (MarkRange){align_up(range.start, sizeof(uint64_t)), align_down(range.end, sizeof(uint64_t))};
        for (size_t size; range.start < range.end; range.start += size) {
            const uint64_t *words = marker->read(marker->context, range, &size);
            for (size_t i = 0, count = words ? size / sizeof *words : 0; i < count; i++)
                if (unlikely(within(bounds, words[i])))
                    visit(flood, words[i]);
        }
    }
}

void marker_add_roots(const Marker *marker, MarkRange roots)
{
    marker->pending[0] = roots;
    drain(&(Flood){.marker = marker, .mark = MARK_REACHABLE, .count = 1});
}

void marker_add_root(const Marker *marker, uint64_t word)
{
    Flood flood = {.marker = marker, .mark = MARK_REACHABLE};
    if (within(marker->bounds, word))
        visit(&flood, word);
    drain(&flood);
}

void marker_classify(const Marker *marker, const MarkBlock *block)
{
    if (marker->marks[block->number] != MARK_NONE)
        return;
    marker->marks[block->number] = MARK_DIRECT;
    marker->pending[0] = block->range;
    drain(&(Flood){.marker = marker, .mark = MARK_INDIRECT, .leader = block->number, .count = 1});
}
