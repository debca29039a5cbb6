#include "mark/roots.h"

#include "base/text.h"

/* Asking pays only for longer ranges. */
enum { MIN_SPARSE_RANGE = 64 * KIB };

/* Below its stack pointer a stack holds only leftovers, which would hide leaks. A thread that is on some other stack,
 * such as a fiber's, has frames of unknown extent on its own; and a fiber's stack may be a local array. */
static Range dead_stack(const RootThread *thread, Range mapping, bool is_main_stack)
{
    Address sp = thread->lowest_live;
    Address low = is_main_stack ? mapping.start : max_u64(thread->stacks.own.start, mapping.start);
    bool on_it = sp > low && sp <= mapping.end && (is_main_stack || sp < thread->stacks.own.end);
    return on_it && !thread->stacks.switches ? (Range){low, sp} : (Range){0};
}

/* Keeps the hole that starts first among those that reach into the range. */
static void consider_hole(Range *first, Range hole, Range range)
{
    if (hole.end > range.start && hole.start < first->start)
        *first = hole;
}

/* A private file mapping that is read-only now may have been written before, but only by the loader, which keeps other
 * pointers to what it stored. */
static bool holds_roots(const Mapping *mapping)
{
    const char *path = mapping->path;
    bool anonymous = !path[0] || text_after(path, "[anon") || text_after(path, "[heap");
    bool loader = text_after(path_basename(path), "ld-linux") != NULL;
    return mapping->readable && (mapping->writable || anonymous || (loader && !mapping->executable)) &&
           !mapping_is_device(mapping) && !text_after(path, "/memfd:inquest-channel");
}

void roots_each_range(const Roots *roots, const Mapping *mapping, RangeVisitor *visit, void *context)
{
    if (!holds_roots(mapping))
        return;
    bool is_main_stack = text_equal(mapping->path, "[stack]");
    for (Range rest = mapping->range; rest.start < rest.end;) {
        Range hole = {rest.end, rest.end};
        for (size_t i = 0; i < COUNT_OF(roots->excluded); i++)
            consider_hole(&hole, roots->excluded[i], rest);
        for (size_t i = 0; i < roots->thread_count && hole.start > rest.start; i++)
            consider_hole(&hole, dead_stack(&roots->threads[i], mapping->range, is_main_stack), rest);
        if (rest.start < hole.start)
            visit(context, (Range){rest.start, hole.start});
        rest.start = hole.end;
    }
}

static void mark_range(void *marker, Range range)
{
    marker_add_roots(marker, range);
}

void roots_mark_mapping(const Roots *roots, const Mapping *mapping)
{
    roots_each_range(roots, mapping, mark_range, (void *)roots->marker);
}

void roots_mark_alternate_stacks(const Roots *roots)
{
    for (const RootThread *thread = roots->threads; thread < roots->threads + roots->thread_count; thread++)
        if (range_holds(thread->stacks.alternate, thread->lowest_live))
            marker_add_roots(roots->marker, (Range){thread->lowest_live, thread->stacks.alternate.end});
}

bool roots_may_be_sparse(const Pagemap *pagemap, Range range)
{
    return range.end - range.start >= MIN_SPARSE_RANGE || pagemap_knows(pagemap, range.start);
}
