#include "heap/thread_stacks.h"

#include "base/system.h"

/* A descriptor is at the thread pointer, at the top of its stack. It begins with its own address, and has that again
 * two words on. Further in, at a place that differs between versions, are the start and size of the stack's memory. */
enum { DESCRIPTOR_ALIGNMENT = 64, SECOND_SELF = 2, DESCRIPTOR_WORDS = PAGE_BYTES / sizeof(uint64_t) };

/* A small thread ID, and the pointer into the descriptor that follows it, must not pass for those two. */
#define LOWEST_STACK ((Address)64 * KIB)
#define MAX_STACK_BYTES ((uint64_t)64 * GIB)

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

Range thread_stack_ending_at(const Target *target, Address end)
{
    uint64_t words[DESCRIPTOR_WORDS];
    Address page = end - sizeof words;
    Range stack = {0};
    size_t count = target_read(target, page, words, sizeof words) / sizeof *words;
    for (size_t i = 0; i < count && !stack.end; i += DESCRIPTOR_ALIGNMENT / sizeof *words)
        stack = stack_in(words + i, count - i, page + i * sizeof *words);
    return stack;
}

static bool may_be_in_use(const Subject *subject, Range stack)
{
    VECTOR_EACH (thread, &subject->threads)
        if (!thread->thread.thread_pointer || thread->thread.thread_pointer == stack.end)
            return true;
    return false;
}

Range finished_stack_in(const Subject *subject, const Mapping *mapping)
{
    const Mapping *below = mappings_find(&subject->scene.mappings, mapping->range.start - 1);
    bool may_be_whole = !below || !below->readable || !target_is_live(subject->target); /* a core may split it */
    if (mapping->path[0] || !mapping->writable || mapping->shared || !may_be_whole)
        return (Range){0};
    Range stack = thread_stack_ending_at(subject->target, mapping->range.end);
    const Mapping *guard = mappings_find(&subject->scene.mappings, stack.start);
    return guard && !guard->readable && !may_be_in_use(subject, stack) ? stack : (Range){0};
}
