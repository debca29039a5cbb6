#include "heap/guarded.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "target/proc.h"

/* The agent's initialized data is much smaller. */
enum { MAX_DATA_BYTES = 64 * KIB };

struct GuardedHeap {
    Target *target;
    HeapView view;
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

/* The slots of a span outlast the small reads that confirm them. */
static const void *fetch(void *context, Address address, size_t size, bool keep)
{
    GuardedHeap *heap = context;
    void *copy = keep || size > sizeof heap->latest ? take(heap, size)
                 : size <= sizeof heap->small       ? (void *)heap->small
                                                    : &heap->latest;
    return copy && target_read(heap->target, address, copy, size) == size ? copy : NULL;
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

/* Leaves no directory if the process has no agent. */
static Error *look_into(GuardedHeap *heap, int pid, bool *has_channel)
{
    CLEANUP(mappings_deinit) MappingList mappings = {0};
    target_close(&heap->target);
    Error *error = target_open_process(pid, &heap->target);
    if (error || (error = target_mappings(heap->target, &mappings)))
        return error;
    heap->view.directory = find_directory(heap->target, &mappings);
    VECTOR_EACH (mapping, &mappings)
        *has_channel |= text_after(mapping->path, "/memfd:inquest-channel") != NULL;
    return NULL;
}

static Error *find_agent(GuardedHeap *heap, int pid)
{
    bool has_channel = false;
    Error *error = look_into(heap, pid, &has_channel);
    if (!error && !heap->view.directory && has_channel) {
        IdList children = proc_children(pid);
        error = children.count == 1
                    ? look_into(heap, children.items[0], &has_channel)
                    : error_create(0, "%d is inquest itself; give the process ID of the program that it runs", pid);
        free(children.items);
    }
    if (error || heap->view.directory)
        return error;
    AUTO_FREE char *name = proc_status(target_pid(heap->target), "Name");
    return error_create(
        0,
        "process %d (%s) does not run under the agent, so nobody has recorded its blocks; start it with 'inquest run'",
        target_pid(heap->target), name ? name : "gone");
}

Error *guarded_heap_open(int pid, GuardedHeap **heap)
{
    GuardedHeap *opened = *heap = NEW(GuardedHeap);
    opened->view = (HeapView){.fetch = fetch, .take = take, .context = opened};

    Error *error = find_agent(opened, pid);
    Directory directory;
    if (error || !view_directory(&opened->view, &directory, NULL))
        return error ? error : guarded_heap_unreadable(opened);
    pid = target_pid(opened->target);
    if (directory.version != DIRECTORY_VERSION)
        return error_create(0,
                            "the agent in process %d is of another version (its tables are in format %lu, not %d); use "
                            "the inquest that it came with",
                            pid, directory.version, DIRECTORY_VERSION);
    if (directory.ready && !directory.zones[0])
        return error_create(
            0, "process %d has only the crash reporter, which records no blocks; start it with 'inquest run'", pid);
    return directory.ready ? NULL : error_create(0, "process %d is only just starting; try again", pid);
}

void guarded_heap_close(GuardedHeap **heap)
{
    if (!*heap)
        return;
    VECTOR_EACH (memory, &(*heap)->kept)
        free(*memory);
    free((*heap)->kept.items);

    target_close(&(*heap)->target);
    free(*heap);
}

const Target *guarded_heap_target(const GuardedHeap *heap)
{
    return heap->target;
}

const HeapView *guarded_heap_view(const GuardedHeap *heap)
{
    return &heap->view;
}

Error *guarded_heap_unreadable(const GuardedHeap *heap)
{
    char byte;
    bool alive = target_read(heap->target, heap->view.directory, &byte, 1) == 1;
    return error_create(0, "cannot read the heap of process %d: %s", target_pid(heap->target),
                        alive ? "the agent's tables are damaged, or there is no memory to copy them to"
                              : "it has ended, or has started another program");
}
