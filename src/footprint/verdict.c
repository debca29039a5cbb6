#include "footprint/verdict.h"

#include <stdlib.h>

#include "base/system.h"
#include "base/text.h"

enum { NEAR_LIMIT_PERCENT = 90, NOTABLE_GROWTH = 64 * KIB };

#define TO_SEE_GROWTH "; to see what grows, save this with -o FILE and come back with --since FILE"

SizeText size_text(int64_t bytes)
{
    SizeText size;
    Writer writer = WRITER_OVER(size.text);
    writer_size(&writer, bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes);
    writer_text(&writer, bytes > -KIB && bytes < KIB ? " bytes" : "");
    return size;
}

static int64_t weight(MemoryAmount amount, bool has_residence)
{
    return has_residence ? amount.resident + amount.swapped : amount.address_space;
}

static MemoryKind heaviest(const MemoryAmount *kinds, bool has_residence, int64_t sign)
{
    MemoryKind best = 0;
    for (MemoryKind kind = 1; kind < MEMORY_RESERVED; kind++)
        best = sign * weight(kinds[kind], has_residence) > sign * weight(kinds[best], has_residence) ? kind : best;
    return best;
}

static const char *title_of(MemoryKind kind, bool has_heap)
{
    return kind == MEMORY_ANONYMOUS && !has_heap ? "anonymous memory, which includes the heap"
                                                 : memory_kind_names[kind].title;
}

/* Whether the managed heap has most of that kind of memory. */
static bool is_mostly_managed(const Footprint *footprint, MemoryKind kind)
{
    VECTOR_EACH (heap, &footprint->heaps)
        if (text_equal(heap->name, MANAGED_HEAP_NAME))
            return weight(kind == MEMORY_HEAP_USED ? heap->used : heap->free, footprint->has_residence) >
                   weight(footprint->kinds[kind], footprint->has_residence) / 2;
    return false;
}

static char *advise_on_free_heap(const Footprint *footprint)
{
    if (is_mostly_managed(footprint, MEMORY_HEAP_FREE))
        return copy_text("the garbage collector holds this; 'gcheapstat' in inquest inspect shows in which generation, "
                         "and what is pinned there");
    uint64_t at_end = 0;
    VECTOR_EACH (heap, &footprint->heaps)
        at_end += heap->free_at_end;
    return format_text("the program has freed this, but %s; glibc gives whole free pages back if the program calls "
                       "malloc_trim(0), and 'eeheap' in inquest inspect shows where they are",
                       (int64_t)at_end > footprint->kinds[MEMORY_HEAP_FREE].address_space / 2
                           ? "the allocator keeps it for later"
                           : "blocks in use lie between the free ones");
}

static char *advise_on_kind(const Footprint *footprint, MemoryKind kind, bool has_heap, bool has_grown)
{
    switch (kind) {
    case MEMORY_HEAP_USED:
        if (has_grown && is_mostly_managed(footprint, kind))
            return copy_text("some of it may be garbage; in inquest inspect, 'dumpheap -stat -live' leaves that out, "
                             "and 'retained' shows who owns the rest");
        return copy_text(
            has_grown
                ? "in inquest inspect, 'dumpheap -stat -dead' shows what is lost, and 'retained' who owns the rest"
                : "'retained' in inquest inspect shows who owns the blocks" TO_SEE_GROWTH);
    case MEMORY_HEAP_FREE:
        return advise_on_free_heap(footprint);
    case MEMORY_STACKS:
        return format_text("it has %lu stacks; inquest stacks shows what their threads are doing", footprint->stacks);
    case MEMORY_FILES:
    case MEMORY_SHARED:
        return format_text("%s%s%s; 'maps' in inquest inspect lists them%s",
                           kind == MEMORY_FILES ? "the kernel can drop pages of files when memory runs short"
                                                : "other processes may hold the same pages",
                           footprint->largest_file ? "; the largest mapping is of " : "",
                           footprint->largest_file ? footprint->largest_file : "", has_grown ? "" : TO_SEE_GROWTH);
    default:
        return copy_text(
            has_heap ? "the program or its runtime maps this itself; start it with inquest run, and inquest leaks PID "
                       "shows the stacks that called mmap"
                     : "start it with inquest run, and inquest leaks PID shows the stacks that allocate or map this");
    }
}

/* In a .NET process, the shell turns to the managed heap unless it is told otherwise. */
static char *advise(const Footprint *footprint, MemoryKind kind, bool has_heap, bool has_grown)
{
    AUTO_FREE char *advice = advise_on_kind(footprint, kind, has_heap, has_grown);
    bool is_second_heap = footprint->heaps.count > 1 && (kind == MEMORY_HEAP_USED || kind == MEMORY_HEAP_FREE) &&
                          !is_mostly_managed(footprint, kind);
    return format_text("%s%s", advice,
                       is_second_heap ? "; for the native heap, say 'heap native' in the shell first" : "");
}

static char *limit_phrase(const Footprint *footprint)
{
    uint64_t percent = footprint->limit ? saturating_product(footprint->limit_usage, 100) / footprint->limit : 0;
    return percent >= NEAR_LIMIT_PERCENT ? format_text(", and its cgroup is at %lu%% of its %s limit", percent,
                                                       size_text((int64_t)footprint->limit).text)
                                         : copy_text("");
}

static void judge_size(Footprint *footprint, const char *limit)
{
    bool has_heap = footprint->heaps.count > 0;
    MemoryKind kind = heaviest(footprint->kinds, true, 1);
    AUTO_FREE char *swap = footprint->total.swapped
                               ? format_text(" and %s in swap", size_text(footprint->total.swapped).text)
                               : copy_text("");
    footprint->verdict =
        format_text("%s is resident%s; the largest part, %s, is %s%s", size_text(footprint->total.resident).text, swap,
                    size_text(weight(footprint->kinds[kind], true)).text, title_of(kind, has_heap), limit);
    footprint->next = advise(footprint, kind, has_heap, false);
}

/* Most of a stack or a file is never touched, so their sizes say nothing. */
static void judge_core(Footprint *footprint)
{
    int64_t used = footprint->kinds[MEMORY_HEAP_USED].address_space,
            held = footprint->kinds[MEMORY_HEAP_FREE].address_space,
            other = footprint->kinds[MEMORY_ANONYMOUS].address_space;
    bool has_heap = footprint->heaps.count > 0;
    footprint->verdict =
        has_heap
            ? format_text("the heap has %s in use and %s free but held, beside %s of other anonymous address space",
                          size_text(used).text, size_text(held).text, size_text(other).text)
            : format_text("it has %s of anonymous address space, which includes the heap", size_text(other).text);
    footprint->next = advise(footprint,
                             other > used + held ? MEMORY_ANONYMOUS
                             : held > used       ? MEMORY_HEAP_FREE
                                                 : MEMORY_HEAP_USED,
                             has_heap, false);
}

static void judge_growth(Footprint *footprint, const char *limit)
{
    const FootprintGrowth *growth = &footprint->growth;
    int64_t change =
        weight(growth->total, growth->has_residence) - weight(growth->kinds[MEMORY_RESERVED], growth->has_residence);
    MemoryKind kind = heaviest(growth->kinds, growth->has_residence, change <= -NOTABLE_GROWTH ? -1 : 1);
    int64_t part = weight(growth->kinds[kind], growth->has_residence);
    const char *what = growth->has_residence ? "its memory" : "its usable address space";
    char span[48] = "";
    Writer writer = WRITER_OVER(span);
    if (growth->seconds) {
        writer_text(&writer, " in ");
        writer_duration(&writer, saturating_product(growth->seconds, NANOSECONDS));
    }
    const FootprintGroup *group =
        kind == MEMORY_HEAP_USED && part > 0 && growth->groups.count > 0 && growth->groups.items->bytes > 0
            ? growth->groups.items
            : NULL;
    AUTO_FREE char *overall =
        llabs(change) < NOTABLE_GROWTH
            ? format_text("%s has hardly changed%s", what, span)
            : format_text("%s has %s by %s%s", what, change > 0 ? "grown" : "shrunk", size_text(change).text, span);
    footprint->verdict =
        llabs(part) < NOTABLE_GROWTH
            ? format_text("%s%s", overall, limit)
            : format_text("%s; the largest %s, %s, is in %s%s%s%s", overall, part > 0 ? "rise" : "fall",
                          size_text(part).text, title_of(kind, growth->has_heap), group ? ", led by " : "",
                          group ? group->name : "", limit);
    footprint->next = part >= NOTABLE_GROWTH ? advise(footprint, kind, growth->has_heap, true)
                                             : copy_text("if you expected growth, compare again after more work");
}

void verdict_give(Footprint *footprint)
{
    AUTO_FREE char *limit = limit_phrase(footprint);
    free(footprint->verdict);
    free(footprint->next);
    if (footprint->growth.is_known)
        judge_growth(footprint, limit);
    else if (footprint->has_residence)
        judge_size(footprint, limit);
    else
        judge_core(footprint);
}
