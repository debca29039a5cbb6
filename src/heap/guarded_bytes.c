#include "heap/guarded_bytes.h"

#include "layout/damage.h"

enum { MAX_DAMAGE = 10000 };

typedef struct {
    const Target *target;
    Range held;
    uint64_t words[16UL * PAGE_BYTES / sizeof(uint64_t)];
} Window;

static bool slide(Window *window, Address at)
{
    Address page = align_down(at, PAGE_BYTES);
    size_t size = target_read(window->target, page, window->words, sizeof window->words);
    window->held = (Range){page, page + align_down(size, sizeof(uint64_t))};
    return range_holds(window->held, at);
}

/* No canary or poison is longer than a span, whatever a damaged extent says. */
static Range scan(void *context, Range range, uint64_t expected)
{
    Window *window = context;
    Range damage = {0};
    range.end = min_u64(min_u64(range.end, range.start + SPAN_BYTES), POISON_BITS);
    for (Address at = align_down(range.start, 8); range.start < range.end && at < range.end; at += 8) {
        if (range_holds(window->held, at) || slide(window, at))
            damage_widen(&damage, range, at, window->words[(at - window->held.start) / 8] ^ expected);
        else
            at = align_up(at + 1, PAGE_BYTES) - 8;
    }
    return damage;
}

/* A canary byte of some live block of the span, as far from that block as can be; or 0. */
static Address find_canary(GuardedGraph *graph, Zone *zone, size_t span)
{
    Block block;
    for (bool more = guarded_graph_first_block(graph, zone, span, &block); more;
         more = block_beside(&block, 1, &block)) {
        Range front = block_front_canary(&block), tail = block_tail_canary(&block);
        if (block_is(&block, SLOT_LIVE) && (front.start < front.end || tail.start < tail.end))
            return front.start < front.end ? front.start : tail.end - 1;
    }
    return 0;
}

typedef struct {
    size_t tried, unreadable, zeros;
} Probes;

static Probes probe(GuardedGraph *graph, Zone *zone, const Target *target)
{
    Probes probes = {0};
    for (size_t span = 1; !target_is_live(target) && span < zone->size >> SPAN_SHIFT; span++) {
        Address canary = find_canary(graph, zone, span);
        uint8_t byte = CANARY_BYTE;
        probes.tried += canary != 0;
        probes.unreadable += canary && target_read(target, canary, &byte, 1) != 1;
        probes.zeros += byte == 0;
    }
    return probes;
}

/* gcore writes zeros for all of a mapping that has a guard region. */
static bool is_blanked(const Zone *zone, Probes probes)
{
    return zone->paged && 2 * probes.zeros > probes.tried;
}

const char *guarded_bytes_missing(GuardedGraph *graph, const Target *target)
{
    Probes packed = probe(graph, &graph->zones[0], target), paged = probe(graph, &graph->zones[1], target);
    if (is_blanked(&graph->zones[1], paged))
        return "the core lacks the contents of paged blocks, as gcore leaves out memory that has guard regions; write "
               "it with 'inquest dump'";
    return packed.unreadable + paged.unreadable == 0
               ? NULL
               : "the core lacks the contents of some blocks, as it is truncated or partial; write a full one with "
                 "'inquest dump'";
}

static HeapDamage describe(const GuardedBlocks *blocks, const Blame *blame)
{
    const Block *culprit = &blame->culprit;
    Incident incident = {.kind = block_access_kind(culprit, blame->bytes.start),
                         .access = ACCESS_WRITE,
                         .address = blame->bytes.start,
                         .has_address = true,
                         .block = guarded_blocks_facts(blocks, culprit)};
    char text[512];
    Writer writer = WRITER_OVER(text);
    writer_format(&writer, "%s: ", kind_names[incident.kind]);
    incident_verdict(&writer, &incident);
    writer_text(&writer, "; the damage spans ");
    writer_count(&writer, blame->bytes.end - blame->bytes.start, "byte", "s");
    if (blame->has_neighbour)
        writer_format(&writer, ", and an underflow of the next block, at 0x%lx, would look the same",
                      blame->neighbour.start);
    return (HeapDamage){incident.address, {culprit->start, block_end(culprit)}, copy_text(text), false};
}

/* What the agent has reported is still damage. Only our copy is changed. */
static void forget_excuses(Block block)
{
    do
        if (block.head & SLOT_EXCUSED)
            block.slot->head = block.head & ~(uint64_t)SLOT_EXCUSED;
    while (block_beside(&block, 1, &block));
}

static void verify_span(GuardedBlocks *blocks, Zone *zone, size_t span, const Scanner *scanner, HeapProvider *provider)
{
    Block block;
    if (!guarded_graph_first_block(&blocks->graph, zone, span, &block))
        return;
    forget_excuses(block);
    block.head = block.slot->head;
    do {
        if (provider->damage.count == MAX_DAMAGE || !damage_is_new(scanner, &block))
            continue;
        Blame blame = damage_blame(scanner, &block);
        *VECTOR_ADD(&provider->damage) = describe(blocks, &blame);
    } while (block_beside(&block, 1, &block));
}

void guarded_bytes_verify(GuardedBlocks *blocks, HeapProvider *provider)
{
    AUTO_FREE Window *window = NEW(Window);
    window->target = blocks->subject->target;
    for (Zone *zone = blocks->graph.zones; zone < blocks->graph.zones + COUNT_OF(blocks->graph.zones); zone++) {
        if (is_blanked(zone, probe(&blocks->graph, zone, window->target)))
            continue;
        for (size_t span = 1; span < zone->size >> SPAN_SHIFT; span++)
            verify_span(blocks, zone, span, &(Scanner){scan, window}, provider);
    }
    if (provider->damage.count == MAX_DAMAGE)
        text_list_add_once(&provider->notes, copy_text("the check of the heap ended after 10,000 damaged places"));
}
