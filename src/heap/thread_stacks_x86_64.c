#include "heap/thread_stacks.h"

#include <fcntl.h>

#include "base/sparse.h"
#include "base/system.h"

/* A descriptor is at the thread pointer, at the top of its stack. It begins with its own address, and has that again
 * two words on. Further in, at a place that differs between versions, are the start and size of the stack's memory. */
enum { DESCRIPTOR_ALIGNMENT = 64, SECOND_SELF = 2, DESCRIPTOR_WORDS = PAGE_BYTES / sizeof(uint64_t) };

/* A small thread ID, and the pointer into the descriptor that follows it, must not pass for those two. */
#define LOWEST_STACK ((Address)64 * KIB)
#define MAX_STACK_BYTES ((uint64_t)64 * GIB)

/* How far a descriptor is looked for, in all and in pages that hold something. Every fiber's stack may have a guard
 * too, and searching them all would lengthen the pause. */
enum { MAX_SEARCHED_BYTES = 256 * MIB, MAX_SEARCHED_PAGES = 256, MAX_SEARCHED_MAPPINGS = 1024 };

static Range stack_in(const uint64_t *words, size_t count, Address descriptor)
{
    if (count <= SECOND_SELF || words[0] != descriptor || words[SECOND_SELF] != descriptor)
        return (Range){0};
    for (size_t i = SECOND_SELF + 1; i + 1 < count; i++) {
        Address start = words[i], end = start + words[i + 1];
        if (start >= LOWEST_STACK && words[i + 1] <= MAX_STACK_BYTES && start < descriptor &&
            descriptor - start >= PAGE_BYTES && end > descriptor + (i + 1) * sizeof *words &&
            end - descriptor <= PAGE_BYTES)
            return (Range){start, descriptor};
    }
    return (Range){0};
}

Range thread_stack_of(const Target *target, Address thread_pointer)
{
    uint64_t words[DESCRIPTOR_WORDS];
    return stack_in(words, target_read(target, thread_pointer, words, sizeof words) / sizeof *words, thread_pointer);
}

static Range stack_in_page(const uint64_t *words, size_t count, Address page)
{
    Range stack = {0};
    for (size_t i = 0; i < count && !stack.end; i += DESCRIPTOR_ALIGNMENT / sizeof *words)
        stack = stack_in(words + i, count - i, page + i * sizeof *words);
    return stack;
}

Range thread_stack_ending_at(const Target *target, Pagemap *pagemap, Address end)
{
    return thread_stack_first_in(target, pagemap, (Range){end - PAGE_BYTES, end});
}

/* Reading a page that was never touched would cost the process. */
Range thread_stack_first_in(const Target *target, Pagemap *pagemap, Range range)
{
    uint64_t words[DESCRIPTOR_WORDS];
    Range stack = {0};
    range.end = min_u64(range.end, range.start + MAX_SEARCHED_BYTES);
    for (size_t left = MAX_SEARCHED_PAGES; range.start < range.end && left && !stack.end; range.start += PAGE_BYTES) {
        size_t size = pagemap_has_contents(pagemap, range) ? target_read(target, range.start, words, sizeof words) : 0;
        left -= size && !sparse_is_hole(words, size);
        stack = stack_in_page(words, size / sizeof *words, range.start);
    }
    return stack;
}

static bool may_be_in_use(const Subject *subject, Range stack)
{
    VECTOR_EACH (thread, &subject->threads)
        if (!thread->thread.thread_pointer || thread->thread.thread_pointer == stack.end)
            return true;
    return false;
}

static bool may_hold_stack(const Mapping *mapping)
{
    return !mapping->path[0] && mapping->writable && !mapping->shared && mapping[-1].range.end == mapping->range.start;
}

/* A stack mostly ends where its mapping does. But the kernel may have joined that with the next, and a core may give it
 * in several parts. */
static Range stack_above(const Subject *subject, Pagemap *pagemap, const Mapping *guard, size_t *searches)
{
    const MappingList *mappings = &subject->scene.mappings;
    Range above = {guard->range.end, guard->range.end};
    for (const Mapping *part = guard + 1; part < mappings->items + mappings->count && may_hold_stack(part); part++) {
        above.end = part->range.end;
        Range stack = thread_stack_ending_at(subject->target, pagemap, above.end);
        if (range_holds(guard->range, stack.start))
            return stack;
        if (target_is_live(subject->target))
            break;
    }
    if (above.start == above.end || ++*searches > MAX_SEARCHED_MAPPINGS)
        return (Range){0};
    Range stack = thread_stack_first_in(subject->target, pagemap, above);
    return range_holds(guard->range, stack.start) ? stack : (Range){0};
}

StackRanges finished_stacks(const Subject *subject)
{
    const Target *target = subject->target;
    CLEANUP(system_close) int fd = target_is_live(target) ? target_open_file(target, "pagemap", O_RDONLY) : -1;
    Pagemap pagemap = {.fd = fd};
    StackRanges stacks = {0};
    size_t searches = 0;
    VECTOR_EACH (mapping, &subject->scene.mappings) {
        bool may_be_guard = !mapping->writable && !mapping->path[0]; /* gcore calls every mapping readable */
        Range stack = may_be_guard ? stack_above(subject, &pagemap, mapping, &searches) : (Range){0};
        if (stack.end && !may_be_in_use(subject, stack))
            *VECTOR_ADD(&stacks) = stack;
    }
    return stacks;
}

/* A core may give one mapping in several parts. */
static StackBounds main_stack_bounds(const Subject *subject)
{
    const MappingList *mappings = &subject->scene.mappings;
    const Mapping *low = mappings_find(mappings, target_auxiliary(subject->target, AT_RANDOM)), *high = low;
    if (!low)
        return (StackBounds){0};
    bool is_live = target_is_live(subject->target);
    while (!is_live && low > mappings->items && low[-1].range.end == low->range.start && low[-1].writable)
        low--;
    while (!is_live && high + 1 < mappings->items + mappings->count && high[1].range.start == high->range.end &&
           high[1].writable)
        high++;
    uint64_t limit = is_live ? target_soft_limit(subject->target, "Max stack size") : 0;
    return (StackBounds){{low->range.start, high->range.end},
                         .floor = limit && limit < high->range.end ? high->range.end - limit : 0,
                         .grows = true};
}

/* A guard is a mapping of its own, or since glibc 2.42 pages that cannot be read. */
StackBounds stack_bounds_of(const Subject *subject, const SubjectThread *thread)
{
    const Target *target = subject->target;
    Range whole = thread_stack_of(target, thread->thread.thread_pointer);
    if (!whole.end)
        return thread->thread.tid == target_pid(target) || thread->inner_tid == target_pid(target)
                   ? main_stack_bounds(subject)
                   : (StackBounds){0};
    const Mapping *first = mappings_find(&subject->scene.mappings, whole.start);
    Address floor = first && !first->writable ? min_u64(first->range.end, whole.end) : whole.start;
    while (target_is_live(target) && floor < whole.end && !target_read(target, floor, &(char){0}, 1))
        floor += PAGE_BYTES;
    return (StackBounds){{floor, whole.end}, {whole.start, floor}, .floor = floor};
}
