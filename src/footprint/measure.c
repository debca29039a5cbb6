/* The kernel's figure for each mapping is shared out among the heaps and stacks that lie in it, page by page, so the
 * kinds add up to the kernel's total. */
#include "footprint/footprint.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/cgroup.h"
#include "base/progress.h"
#include "base/system.h"
#include "footprint/stacks.h"
#include "footprint/verdict.h"

enum { MAX_HEADER_BYTES = 16, NO_HEAP = -1 };

/* A heap's area, or a stack. */
typedef struct {
    Range range;
    int heap;
    uint64_t header_bytes; /* that each block has before it */
} Claim;

/* The part of a claim that lies in one region. */
typedef struct {
    Claim claim;
    Region *region;
    uint8_t *pages; /* their states; NULL if all are absent */
    uint64_t bytes[PAGE_STATE_COUNT];
    uint64_t in_blocks[PAGE_STATE_COUNT];
} Piece;

typedef struct {
    Footprint *footprint;
    Regions regions;
    VECTOR(Claim) claims;
    VECTOR(Piece) pieces;
    const HeapGraph *graph;
    uint64_t free_label;
    int heap;
    Piece *latest;
    Pagemap pagemap;
} Survey;

static void survey_destroy(Survey **survey)
{
    VECTOR_EACH (piece, &(*survey)->pieces)
        free(piece->pages);
    free((*survey)->pieces.items);
    free((*survey)->claims.items);
    regions_deinit(&(*survey)->regions);
    system_close(&(*survey)->pagemap.fd);
    free(*survey);
}

static void claim_heap(Survey *survey, const HeapProvider *provider)
{
    int number = (int)survey->footprint->heaps.count;
    FootprintHeap *heap = VECTOR_ADD(&survey->footprint->heaps);
    heap->name = copy_text(provider->name);
    VECTOR_EACH (area, &provider->areas) {
        uint64_t size = area->range.end - area->range.start,
                 spare = size - min_u64(size, area->bytes + area->free_bytes);
        *VECTOR_ADD(&survey->claims) =
            (Claim){area->range, number,
                    area->blocks && !provider->each_reference ? min_u64(spare / area->blocks, MAX_HEADER_BYTES) : 0};
        heap->blocks += area->blocks;
        heap->bytes += area->bytes;
        heap->free_at_end += area->free_at_end;
    }
}

/* A stack that the program has taken from its heap counts as heap. */
static void claim_stacks(Survey *survey, const Subject *subject)
{
    StackRanges stacks = stacks_among(subject, &survey->regions, &survey->pagemap);
    size_t areas = survey->claims.count;
    Address end = 0;
    ranges_sort(survey->claims.items, areas, sizeof(Claim));
    ranges_sort(stacks.items, stacks.count, sizeof(Range));
    VECTOR_EACH (stack, &stacks) {
        if (stack->start < end || ranges_find(survey->claims.items, areas, sizeof(Claim), stack->start))
            continue;
        *VECTOR_ADD(&survey->claims) = (Claim){*stack, NO_HEAP, 0};
        survey->footprint->stacks++;
        end = stack->end;
    }
    free(stacks.items);
    ranges_sort(survey->claims.items, survey->claims.count, sizeof(Claim));
}

static void count_by_state(const Piece *piece, Range range, uint64_t *bytes)
{
    if (!piece->pages) {
        bytes[PAGE_ABSENT] += range.end - range.start;
        return;
    }
    for (Address end; range.start < range.end; range.start = end) {
        end = min_u64(range.end, align_up(range.start + 1, PAGE_BYTES));
        bytes[piece->pages[range.start / PAGE_BYTES - piece->claim.range.start / PAGE_BYTES]] += end - range.start;
    }
}

static void add_piece(Survey *survey, Claim claim, Region *region)
{
    Piece *piece = VECTOR_ADD(&survey->pieces);
    *piece = (Piece){.claim = claim, .region = region};
    Address first = align_down(claim.range.start, PAGE_BYTES);
    size_t count = (claim.range.end - first + PAGE_BYTES - 1) / PAGE_BYTES;
    piece->pages = region->resident || region->swapped ? allocate(count, 1) : NULL;
    for (size_t i = 0; piece->pages && i < count && (i % KIB != 0 || progress_step("counting pages", 0, 0)); i++)
        piece->pages[i] = page_state(&survey->pagemap, (Range){first + i * PAGE_BYTES, claim.range.end});
    count_by_state(piece, claim.range, piece->bytes);
}

static void cut_into_pieces(Survey *survey)
{
    size_t next = 0;
    Address done = 0;
    VECTOR_EACH (whole, &survey->claims) {
        for (; next < survey->regions.count && survey->regions.items[next].range.start < whole->range.end; next++) {
            Region *region = &survey->regions.items[next];
            Claim claim = *whole;
            claim.range = (Range){max_u64(max_u64(claim.range.start, done), region->range.start),
                                  min_u64(claim.range.end, region->range.end)};
            if (claim.range.start < claim.range.end && region->kind != MEMORY_RESERVED)
                add_piece(survey, claim, region);
            done = max_u64(done, claim.range.end);
            if (region->range.end > whole->range.end)
                break;
        }
    }
}

static bool is_nested(const HeapGraph *graph, Range range)
{
    size_t place = graph->nested_count ? graph_nested_after(graph, range.start) : 0;
    return place < graph->nested_count && graph->nested[place].start == range.start &&
           graph->nested[place].end == range.end;
}

static void count_block(void *context, const GraphEntry *entry)
{
    Survey *survey = context;
    Range range = entry->block.range;
    if (survey->free_label && entry->label == survey->free_label)
        return;
    if (!survey->latest || !range_holds(survey->latest->claim.range, range.start))
        survey->latest = (Piece *)ranges_find(survey->pieces.items, survey->pieces.count, sizeof(Piece), range.start);
    if (!survey->latest || survey->latest->claim.heap != survey->heap || is_nested(survey->graph, range))
        return;
    range.start -= survey->latest->claim.header_bytes;
    for (Piece *piece = survey->latest;
         piece < survey->pieces.items + survey->pieces.count && piece->claim.range.start < range.end; piece++)
        count_by_state(
            piece, (Range){max_u64(range.start, piece->claim.range.start), min_u64(range.end, piece->claim.range.end)},
            piece->in_blocks);
}

/* As much of it as the kernel's figure still has. */
static int64_t draw(uint64_t *left, uint64_t wanted)
{
    wanted = min_u64(wanted, *left);
    *left -= wanted;
    return (int64_t)wanted;
}

static void credit(MemoryAmount *amount, Region *region, PageState state, uint64_t bytes)
{
    amount->address_space += (int64_t)bytes;
    if (state == PAGE_AWAY)
        amount->swapped += draw(&region->swapped, bytes);
    else if (state != PAGE_ABSENT)
        amount->resident += draw(&region->resident, bytes);
}

/* Doubtful pages come after those that are certain, so only as many count as the kernel has counted. */
static void credit_pieces(Survey *survey)
{
    Footprint *footprint = survey->footprint;
    for (PageState state = 0; state < PAGE_STATE_COUNT; state++) {
        VECTOR_EACH (piece, &survey->pieces) {
            FootprintHeap *heap = piece->claim.heap == NO_HEAP ? NULL : &footprint->heaps.items[piece->claim.heap];
            uint64_t used = min_u64(piece->in_blocks[state], piece->bytes[state]);
            if (heap)
                credit(&heap->used, piece->region, state, used);
            credit(heap ? &heap->free : &footprint->kinds[MEMORY_STACKS], piece->region, state,
                   piece->bytes[state] - used);
            footprint->kinds[piece->region->kind].address_space -= (int64_t)piece->bytes[state];
        }
    }
    VECTOR_EACH (heap, &footprint->heaps) {
        memory_amount_add(&footprint->kinds[MEMORY_HEAP_USED], heap->used, 1);
        memory_amount_add(&footprint->kinds[MEMORY_HEAP_FREE], heap->free, 1);
    }
}

/* A page of a file that the process has changed is its own, and the kernel cannot drop it. */
static void credit_rest(Survey *survey)
{
    Footprint *footprint = survey->footprint;
    const Region *largest = NULL;
    uint64_t huge = 0;
    VECTOR_EACH (region, &survey->regions) {
        MemoryAmount *kind = &footprint->kinds[region->kind], *anonymous = &footprint->kinds[MEMORY_ANONYMOUS];
        int64_t own = draw(&region->resident, region->anonymous);
        memory_amount_add(anonymous, (MemoryAmount){.resident = own, .address_space = own}, 1);
        (region->kind == MEMORY_SHARED ? kind : anonymous)->swapped += (int64_t)region->swapped;
        kind->resident += (int64_t)region->resident;
        kind->address_space += (int64_t)(region->range.end - region->range.start) - own;
        huge += region->huge;
        if (region->kind != MEMORY_ANONYMOUS && region->resident > (largest ? largest->resident : 0))
            largest = region;
    }
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        memory_amount_add(&footprint->total, footprint->kinds[kind], 1);
    footprint->largest_file = copy_text(largest ? largest->path : NULL);
    if (huge)
        *VECTOR_ADD(&footprint->notes) =
            format_text("it also has %s in explicit huge pages, which the kernel does not count as resident",
                        size_text((int64_t)huge).text);
}

static void describe_process(Footprint *footprint, const Subject *subject)
{
    const Target *target = subject->target;
    *footprint = (Footprint){.pid = target_pid(target),
                             .program = copy_text(scene_program(&subject->scene)),
                             .has_residence = target_is_live(target)};
    if (!target_is_live(target)) {
        *VECTOR_ADD(&footprint->notes) = copy_text("a core does not tell what was resident or in swap, nor the "
                                                   "cgroup's limit; these are sizes of address space");
        return;
    }
    MemoryLimit limit = memory_limit_of(target_view(target));
    footprint->limit = limit.bytes;
    footprint->limit_usage = limit.usage;
    footprint->time = system_nanoseconds(CLOCK_REALTIME) / NANOSECONDS;
}

Error *footprint_measure(Subject *subject, Heap *const *heaps, size_t heap_count, Footprint *footprint)
{
    describe_process(footprint, subject);
    CLEANUP(survey_destroy) Survey *survey = NEW(Survey);
    survey->footprint = footprint;
    survey->pagemap.fd = footprint->has_residence ? target_open_file(subject->target, "pagemap", O_RDONLY) : -1;
    Error *error = regions_read(subject->target, &survey->regions);
    if (error)
        return error;
    for (size_t i = 0; i < heap_count; i++)
        claim_heap(survey, heap_provider(heaps[i]));
    claim_stacks(survey, subject);
    cut_into_pieces(survey);
    for (survey->heap = 0; (size_t)survey->heap < heap_count; survey->heap++) {
        survey->graph = heap_provider(heaps[survey->heap])->graph;
        survey->free_label = heap_provider(heaps[survey->heap])->free_label;
        survey->graph->each(survey->graph, count_block, survey);
    }
    credit_pieces(survey);
    credit_rest(survey);
    verdict_give(footprint);
    return progress_error();
}
