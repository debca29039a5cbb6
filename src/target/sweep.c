#include "target/sweep.h"

#include <fcntl.h>

#include "base/progress.h"
#include "base/system.h"
#include "target/core.h"

enum { PIECE_BYTES = 256 * KIB };

typedef struct {
    const Target *target;
    Pagemap pagemap;
    SweepVisitor *visit;
    void *context;
    uint8_t *bytes;
} Sweep;

static bool is_written(const Mapping *mapping)
{
    return mapping->readable && mapping->writable && !mapping_is_device(mapping);
}

/* The next run of pages, from `at` on, that hold something. */
static Range next_run(Sweep *sweep, const Mapping *mapping, Address at, Address end)
{
    const Core *core = target_core(sweep->target);
    if (core) {
        const CoreSegment *segment = core->segments.items, *last = segment + core->segments.count;
        for (size_t count = core->segments.count; count > 0; count /= 2)
            if (segment[count / 2].range.end <= at)
                segment += count / 2 + 1, count--;
        return segment < last
                   ? (Range){min_u64(max_u64(segment->range.start, at), end), min_u64(segment->range.end, end)}
                   : (Range){end, end};
    }
    if (mapping->inode && !mapping->shared)
        return (Range){at, end};
    for (Address limit = min_u64(end, at + GIB);
         at < limit && !pagemap_has_contents(&sweep->pagemap, (Range){align_down(at, PAGE_BYTES), mapping->range.end});)
        at = min_u64(align_down(at, PAGE_BYTES) + PAGE_BYTES, end);
    Range run = {at, at};
    while (run.end < min_u64(end, at + PIECE_BYTES) &&
           pagemap_has_contents(&sweep->pagemap, (Range){align_down(run.end, PAGE_BYTES), mapping->range.end}))
        run.end = min_u64(align_down(run.end, PAGE_BYTES) + PAGE_BYTES, end);
    return run;
}

static bool sweep_mapping(Sweep *sweep, const Mapping *mapping, Range range)
{
    for (Address at = max_u64(range.start, mapping->range.start), end = min_u64(range.end, mapping->range.end);
         at < end;) {
        Range run = next_run(sweep, mapping, at, end);
        size_t wanted = run.end > run.start ? min_u64(run.end - run.start, PIECE_BYTES) : 0,
               size = target_read(sweep->target, run.start, sweep->bytes, wanted);
        if (!progress_step("reading memory", 0, 0) ||
            (size > 0 && !sweep->visit(sweep->context, run.start, sweep->bytes, size)))
            return false;
        Address next = size < wanted ? align_down(run.start + size, PAGE_BYTES) + PAGE_BYTES : run.start + size;
        at = next > at ? next : end;
    }
    return true;
}

void target_sweep(const Target *target, const MappingList *mappings, Range range, SweepVisitor *visit, void *context)
{
    AUTO_FREE Sweep *sweep = NEW(Sweep);
    CLEANUP(system_close) int fd = target_is_live(target) ? target_open_file(target, "pagemap", O_RDONLY) : -1;
    AUTO_FREE uint8_t *bytes = allocate_pages(PIECE_BYTES);
    sweep->bytes = bytes;
    sweep->target = target;
    sweep->pagemap.fd = fd;
    sweep->visit = visit;
    sweep->context = context;
    VECTOR_EACH (mapping, mappings)
        if (is_written(mapping) && !sweep_mapping(sweep, mapping, range))
            return;
}
