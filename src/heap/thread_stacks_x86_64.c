#include "heap/thread_stacks.h"

#include "base/system.h"

/* A descriptor is at the thread pointer, at the top of its stack. It begins with its own address, and has that again
 * two words on. Further in, at a place that differs between versions, are the start and size of the stack's memory. */
enum { DESCRIPTOR_ALIGNMENT = 64, SECOND_SELF = 2, DESCRIPTOR_WORDS = PAGE_BYTES / sizeof(uint64_t) };

static Range stack_in(const uint64_t *words, size_t count, Address descriptor)
{
    if (count <= SECOND_SELF || words[0] != descriptor || words[SECOND_SELF] != descriptor)
        return (Range){0};
    for (size_t i = SECOND_SELF + 1; i + 1 < count; i++) {
        Address start = words[i], end = start + words[i + 1];
        if (start && words[i + 1] >= PAGE_BYTES && start < descriptor && descriptor - start >= PAGE_BYTES &&
            end > descriptor + (i + 1) * sizeof *words && end - descriptor <= PAGE_BYTES)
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
