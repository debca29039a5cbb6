#include "heap/guarded.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "layout/environment.h"
#include "target/core.h"
#include "target/proc.h"

/* The agent's initialized data is much smaller. */
enum { MAX_DATA_BYTES = 64 * KIB };

struct GuardedHeap {
    const Target *target;
    HeapView view;
    Directory directory;
    VECTOR(void *) kept;
    SpanSlots latest;
    _Alignas(Directory) char small[sizeof(Directory)];
};

/* Sizes come from the target, so a failure must not abort. */
static void *take(void *context, size_t size)
{
    GuardedHeap *heap = context;
    return *VECTOR_ADD(&heap->kept) = calloc(1, max_u64(size, 1));
}

/* A full core leaves out the pages that were never touched. */
static bool read_table(const Target *target, Address address, char *out, size_t size, bool is_zeros)
{
    const Core *core = target_core(target);
    for (size_t done = 0; (done += target_read(target, address + done, out + done, size - done)) < size;) {
        const Mapping *mapping = core && !core->truncated ? mappings_find(&core->mappings, address + done) : NULL;
        if (!mapping || mapping->inode)
            return false;
        size_t gap = min_u64(size - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
        if (!is_zeros)
            memset(out + done, 0, gap);
        done += gap;
    }
    return true;
}

/* The slots of a span outlast the small reads that confirm them. */
static const void *fetch(void *context, Address address, size_t size, bool keep)
{
    GuardedHeap *heap = context;
    bool is_new = keep || size > sizeof heap->latest;
    void *copy = is_new ? take(heap, size) : size <= sizeof heap->small ? (void *)heap->small : &heap->latest;
    return copy && read_table(heap->target, address, copy, size, is_new) ? copy : NULL;
}

static Address find_directory(const Target *target, const MappingList *mappings)
{
    AUTO_FREE uint64_t *words = allocate(MAX_DATA_BYTES, 1);
    VECTOR_EACH (mapping, mappings) {
        size_t size = mapping->range.end - mapping->range.start;
        if (!mapping->writable || mapping->shared || !mapping->inode || text_after(mapping->path, "/dev/") ||
            size > MAX_DATA_BYTES)
            continue;
        size = target_read(target, mapping->range.start, words, size);
        for (size_t at = 0; at + sizeof(Directory) <= size; at += sizeof *words) {
            const Directory *directory = (const Directory *)(words + at / sizeof *words);
            if ((Address)directory->self == mapping->range.start + at &&
                memcmp(directory->magic, DIRECTORY_MAGIC, DIRECTORY_MAGIC_BYTES) == 0)
                return mapping->range.start + at;
        }
    }
    return 0;
}

static bool can_read(const Target *target, const void *address)
{
    char byte;
    return target_read(target, (Address)address, &byte, 1) == 1;
}

/* These have been written in any process, so a core that lacks them has left them out. */
static bool has_tables(const GuardedHeap *heap, const Zone zones[2])
{
    return !heap->directory.zones[0] || (can_read(heap->target, heap->directory.paths.items) &&
                                         (!zones[0].size || can_read(heap->target, zones[0].spans)) &&
                                         (!zones[1].size || can_read(heap->target, zones[1].spans)));
}

static Error *lacks_tables(const Target *target)
{
    return error_create(0,
                        "the core of process %d lacks the agent's tables, as it is %s; write a full one with "
                        "'inquest dump'",
                        target_pid(target),
                        target_core(target)->truncated ? "truncated" : "a mini dump or was filtered");
}

static bool maps_file(const MappingList *mappings, const char *name)
{
    VECTOR_EACH (mapping, mappings)
        if (text_after(path_basename(mapping->path), name))
            return true;
    return false;
}

static Error *read_directory(GuardedHeap *heap)
{
    const Directory *directory = &heap->directory;
    int pid = target_pid(heap->target);
    Zone zones[2];
    if (view_directory(&heap->view, &heap->directory, NULL) && directory->version != DIRECTORY_VERSION)
        return error_create(0,
                            "the agent in process %d is of another version (its tables are in format %lu, not %d); use "
                            "the inquest that it came with",
                            pid, directory->version, DIRECTORY_VERSION);
    if (!view_directory(&heap->view, &heap->directory, zones))
        return guarded_heap_unreadable(heap);
    if (!directory->ready)
        return error_create(0, "process %d is only just starting; try again", pid);
    return target_is_live(heap->target) || has_tables(heap, zones) ? NULL : lacks_tables(heap->target);
}

Error *guarded_heap_find(const Target *target, GuardedHeap **heap)
{
    *heap = NULL;
    CLEANUP(mappings_deinit) MappingList mappings = {0};
    Error *error = target_mappings(target, &mappings);
    if (error)
        return error;
    Address directory = find_directory(target, &mappings);
    if (!directory)
        return !target_is_live(target) && maps_file(&mappings, AGENT_FILE_NAME) ? lacks_tables(target) : NULL;
    GuardedHeap *found = *heap = NEW(GuardedHeap);
    found->target = target;
    found->view = (HeapView){fetch, take, found, directory};
    return read_directory(found);
}

static bool is_launcher(const Target *target)
{
    CLEANUP(mappings_deinit) MappingList mappings = {0};
    if (target_is_live(target))
        error_destroy(target_mappings(target, &mappings));
    return maps_file(&mappings, "memfd:inquest-channel");
}

static Error *turn_to_program(Target **target)
{
    int pid = target_pid(*target);
    IdList children = proc_children(pid);
    int child = children.count == 1 ? children.items[0] : 0;
    free(children.items);
    if (!child)
        return error_create(0, "%d is inquest itself; give the process ID of the program that it runs", pid);
    target_close(target);
    return target_open_process(child, target);
}

Error *guarded_heap_open(Target **target, GuardedHeap **heap)
{
    Error *error = guarded_heap_find(*target, heap);
    if (!error && !*heap && is_launcher(*target) && !(error = turn_to_program(target)))
        error = guarded_heap_find(*target, heap);
    if (error || (*heap && (*heap)->directory.zones[0]))
        return error;
    int pid = target_pid(*target);
    if (*heap)
        return error_create(
            0, "process %d has only the crash reporter, which records no blocks; start it with 'inquest run'", pid);
    const Core *core = target_core(*target);
    AUTO_FREE char *name = core ? copy_text(core->name) : proc_status(pid, "Name");
    return error_create(
        0, "process %d (%s) %s not run under the agent, so nobody has recorded its blocks; start it with 'inquest run'",
        pid, name ? name : "gone", core ? "did" : "does");
}

void guarded_heap_close(GuardedHeap **heap)
{
    if (!*heap)
        return;
    VECTOR_EACH (memory, &(*heap)->kept)
        free(*memory);
    free((*heap)->kept.items);
    free(*heap);
    *heap = NULL;
}

const Target *guarded_heap_target(const GuardedHeap *heap)
{
    return heap->target;
}

const Directory *guarded_heap_directory(const GuardedHeap *heap)
{
    return &heap->directory;
}

const HeapView *guarded_heap_view(const GuardedHeap *heap)
{
    return &heap->view;
}

Error *guarded_heap_unreadable(const GuardedHeap *heap)
{
    const Core *core = target_core(heap->target);
    if (core && core->truncated)
        return lacks_tables(heap->target);
    return error_create(0, "cannot read the heap of process %d: %s", target_pid(heap->target),
                        can_read(heap->target, (const void *)heap->view.directory)
                            ? "the agent's tables are damaged, or there is no memory to copy them to"
                            : "it has ended, or has started another program");
}

Range guarded_heap_borrowed_stack(const GuardedHeap *heap, Range image, Address sp)
{
    const Table *stacks = &heap->directory.alternate_stacks;
    Address first = (Address)stacks->items;
    Range all = {first, first + min_u64(stacks->count, 1 << THREAD_NUMBER_BITS) * ALTERNATE_STACK_STRIDE};
    if (!range_holds(all, sp))
        return range_holds(image, sp) ? all : (Range){0};
    return (Range){sp - RED_ZONE_BYTES, sp - (sp - first) % ALTERNATE_STACK_STRIDE + ALTERNATE_STACK_BYTES};
}
