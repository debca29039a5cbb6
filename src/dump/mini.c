#include "dump/regions.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "base/text.h"

/* A fiber's stack may lie in the heap, where nothing tells its end. */
enum { MAX_STACK_BYTES = 8 * MIB, MAX_FOREIGN_STACK_BYTES = 256 * KIB, MAX_LOADED = 65536, MAX_NAME_BYTES = 512 };

enum { MAX_FRAME_TABLE_BYTES = 16 * MIB, LOCK_REACH = 32 };

static void want(RangeList *wanted, Address start, size_t size)
{
    *VECTOR_ADD(wanted) = (Range){align_down(start, PAGE_BYTES), align_up(start + size, PAGE_BYTES)};
}

/* libc keeps a thread's descriptor at the top of its stack. */
static Range home_stack(const Target *target, const MappingList *mappings, const TargetThread *thread)
{
    if (thread->tid != target_pid(target)) {
        const Mapping *mapping = mappings_find(mappings, thread->thread_pointer);
        return mapping ? (Range){mapping->range.start, min_u64(mapping->range.end, thread->thread_pointer + PAGE_BYTES)}
                       : (Range){0};
    }
    VECTOR_EACH (mapping, mappings)
        if (text_equal(mapping->path, "[stack]"))
            return mapping->range;
    return (Range){0};
}

/* On a signal's or a fiber's stack, the frames go on somewhere in the thread's own. */
static void want_stack(RangeList *wanted, const Target *target, const MappingList *mappings, const TargetThread *thread)
{
    Address sp = thread->registers.values[REGISTER_SP];
    Range home = home_stack(target, mappings, thread);
    const Mapping *mapping = mappings_find(mappings, sp);
    if (range_holds(home, sp)) {
        want(wanted, sp - RED_ZONE_BYTES, RED_ZONE_BYTES + min_u64(home.end - sp, MAX_STACK_BYTES));
        return;
    }
    if (mapping)
        want(wanted, sp - RED_ZONE_BYTES, RED_ZONE_BYTES + min_u64(mapping->range.end - sp, MAX_FOREIGN_STACK_BYTES));
    size_t size = min_u64(home.end - home.start, MAX_FOREIGN_STACK_BYTES);
    want(wanted, home.end - size, size);
}

static Address debug_entry(const Target *target, Range dynamic)
{
    Elf64_Dyn entry;
    for (Address at = dynamic.start; at < dynamic.end && target_read(target, at, &entry, sizeof entry) == sizeof entry;
         at += sizeof entry)
        if (entry.d_tag == DT_DEBUG)
            return entry.d_un.d_ptr;
    return 0;
}

/* Debuggers find the libraries by the loader's own list. */
static void want_loaders_list(RangeList *wanted, const Target *target, Range dynamic)
{
    Address at = debug_entry(target, dynamic);
    struct r_debug debug;
    struct link_map entry;
    if (target_read(target, at, &debug, sizeof debug) != sizeof debug)
        return;
    want(wanted, at, sizeof debug + sizeof(Address));
    at = (Address)debug.r_map;
    for (size_t i = 0; i < MAX_LOADED && target_read(target, at, &entry, sizeof entry) == sizeof entry; i++) {
        want(wanted, at, sizeof entry);
        want(wanted, (Address)entry.l_name, MAX_NAME_BYTES);
        at = (Address)entry.l_next;
    }
}

void regions_for_ranges(const Target *target, const MappingList *mappings, const ModuleList *modules, RangeList *wanted,
                        RegionList *regions)
{
    for (size_t i = 0; i < modules->layouts.count; i++) {
        const ModuleLayout *layout = &modules->layouts.items[i];
        bool has_no_file = text_equal(modules->records.items[i].path, VDSO_NAME);
        want(wanted, layout->range.start, has_no_file ? layout->range.end - layout->range.start : 1);
        const RecordModule *module = &modules->records.items[i];
        if (!module->build_id_size && layout->frame_index) /* no file can be proved to be the one to unwind with */
            want(wanted, module->bias + layout->frame_segment.p_vaddr,
                 min_u64(layout->frame_segment.p_filesz, MAX_FRAME_TABLE_BYTES));
        want(wanted, layout->notes.start, layout->notes.end - layout->notes.start);
        want(wanted, layout->dynamic.start, layout->dynamic.end - layout->dynamic.start);
        if ((int)i == modules->program)
            want_loaders_list(wanted, target, layout->dynamic);
    }
    ranges_sort(wanted->items, wanted->count, sizeof(Range));
    size_t first = 0;
    VECTOR_EACH (mapping, mappings) {
        while (first < wanted->count && wanted->items[first].end <= mapping->range.start)
            first++;
        for (size_t i = first; i < wanted->count && wanted->items[i].start < mapping->range.end; i++) {
            Range range = {max_u64(wanted->items[i].start, mapping->range.start),
                           min_u64(wanted->items[i].end, mapping->range.end)};
            if (range.start < range.end && mapping->readable)
                regions_add(regions, mapping, range, KEEP_ALL);
        }
        regions_finish(regions, mapping);
    }
}

void regions_for_mini_dump(const Target *target, const MappingList *mappings, const ModuleList *modules,
                           const ThreadList *threads, RangeList *wanted, RegionList *regions)
{
    VECTOR_EACH (thread, threads) {
        want_stack(wanted, target, mappings, thread);
        if (call_kind(thread->call.number) == WAIT_FUTEX) /* the lock tells who holds it */
            want(wanted, thread->call.arguments[0] - LOCK_REACH, 2UL * LOCK_REACH);
    }
    regions_for_ranges(target, mappings, modules, wanted, regions);
}
