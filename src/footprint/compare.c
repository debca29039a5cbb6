#include "footprint/footprint.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "footprint/verdict.h"

static void add_kinds(FootprintGrowth *growth, const Footprint *footprint, int64_t sign)
{
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        MemoryAmount amount = footprint->kinds[kind];
        bool is_heap = kind == MEMORY_HEAP_USED || kind == MEMORY_HEAP_FREE;
        amount = growth->has_residence ? amount : (MemoryAmount){.address_space = amount.address_space};
        memory_amount_add(&growth->kinds[is_heap && !growth->has_heap ? MEMORY_ANONYMOUS : kind], amount, sign);
        memory_amount_add(&growth->total, amount, sign);
    }
}

/* The names are borrowed. */
static void add_groups(FootprintGroups *all, const Footprint *footprint, int64_t sign)
{
    VECTOR_EACH (heap, &footprint->heaps)
        VECTOR_EACH (group, &heap->groups)
            *VECTOR_ADD(all) = (FootprintGroup){group->name, sign * group->blocks, sign * group->bytes};
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const FootprintGroup *)left)->name, ((const FootprintGroup *)right)->name);
}

static int compare_growth(const void *left, const void *right)
{
    int64_t first = ((const FootprintGroup *)left)->bytes, second = ((const FootprintGroup *)right)->bytes;
    return first != second ? (first < second) - (first > second) : compare_names(left, right);
}

static void compare_groups(FootprintGroups *changes, const Footprint *now, const Footprint *earlier)
{
    FootprintGroups all = {0};
    add_groups(&all, now, 1);
    add_groups(&all, earlier, -1);
    if (all.count > 0)
        qsort(all.items, all.count, sizeof *all.items, compare_names);
    for (size_t i = 0; i < all.count; i++) {
        FootprintGroup sum = all.items[i];
        for (; i + 1 < all.count && text_equal(all.items[i + 1].name, sum.name); i++) {
            sum.blocks += all.items[i + 1].blocks;
            sum.bytes += all.items[i + 1].bytes;
        }
        if (sum.blocks || sum.bytes)
            *VECTOR_ADD(changes) = (FootprintGroup){copy_text(sum.name), sum.blocks, sum.bytes};
    }
    free(all.items);
    if (changes->count > 0)
        qsort(changes->items, changes->count, sizeof *changes->items, compare_growth);
}

static void note_mismatches(Footprint *now, const Footprint *earlier)
{
    if (now->pid != earlier->pid || (now->program && earlier->program && !text_equal(now->program, earlier->program)))
        *VECTOR_ADD(&now->notes) = format_text("the saved figures are of another process: %s, pid %d",
                                               earlier->program ? earlier->program : "unknown", earlier->pid);
    if (now->time && earlier->time > now->time)
        *VECTOR_ADD(&now->notes) = copy_text("the saved figures are dated later than these");
    if (now->has_residence && !earlier->has_residence)
        *VECTOR_ADD(&now->notes) = copy_text("the saved figures are of a core, so only address space is compared");
    if (!now->heaps.count != !earlier->heaps.count)
        *VECTOR_ADD(&now->notes) = format_text("the heap was not walked %s, so its growth counts as anonymous memory",
                                               now->heaps.count ? "for the saved figures" : "this time");
}

void footprint_compare(Footprint *footprint, const Footprint *earlier)
{
    FootprintGrowth *growth = &footprint->growth;
    *growth =
        (FootprintGrowth){.is_known = true,
                          .has_residence = footprint->has_residence && earlier->has_residence,
                          .has_heap = footprint->heaps.count > 0 && earlier->heaps.count > 0,
                          .seconds = earlier->time ? footprint->time - min_u64(footprint->time, earlier->time) : 0};
    add_kinds(growth, footprint, 1);
    add_kinds(growth, earlier, -1);
    if (growth->has_heap)
        compare_groups(&growth->groups, footprint, earlier);
    note_mismatches(footprint, earlier);
    verdict_give(footprint);
}
