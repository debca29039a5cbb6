#include "footprint/stacks.h"

#include "base/system.h"

enum { MAX_GUARD_BYTES = MIB };

static bool add_thread_stack(StackRanges *stacks, Range stack)
{
    if (stack.end)
        *VECTOR_ADD(stacks) = (Range){stack.start, align_up(stack.end + 1, PAGE_BYTES)};
    return stack.end != 0;
}

/* Stacks without guards of their own follow one another in one mapping. Returns where the lowest begins. */
static Address add_from_top(StackRanges *stacks, const Target *target, Pagemap *pagemap, Range range)
{
    for (Range stack; range.start < range.end &&
                      add_thread_stack(stacks, stack = thread_stack_ending_at(target, pagemap, range.end));)
        range.end = min_u64(stack.start, range.end - PAGE_BYTES);
    return range.end;
}

static bool is_guarded(const Regions *regions, const Region *region)
{
    const Region *below = region - (region > regions->items);
    return below->kind == MEMORY_RESERVED && below->range.end == region->range.start &&
           below->range.end - below->range.start <= MAX_GUARD_BYTES;
}

/* A core may give one mapping in several parts. */
static void add_main_stack(StackRanges *stacks, const Target *target, const Regions *regions)
{
    const Region *region =
        ranges_find(regions->items, regions->count, sizeof *region, target_auxiliary(target, AT_RANDOM));
    if (!region)
        return;
    Range *stack = VECTOR_ADD(stacks);
    for (*stack = region->range;
         region > regions->items && region[-1].range.end == stack->start && region[-1].kind == MEMORY_ANONYMOUS;)
        stack->start = (--region)->range.start;
}

StackRanges stacks_among(const Subject *subject, const Regions *regions, Pagemap *pagemap)
{
    const Target *target = subject->target;
    StackRanges stacks = {0};
    add_main_stack(&stacks, target, regions);
    VECTOR_EACH (thread, &subject->threads)
        add_thread_stack(&stacks, thread_stack_of(target, thread->thread.thread_pointer));
    VECTOR_EACH (region, regions) {
        if (region->kind != MEMORY_ANONYMOUS || !region->is_writable)
            continue;
        Range rest = {region->range.start, add_from_top(&stacks, target, pagemap, region->range)};
        if (is_guarded(regions, region)) /* the kernel may have joined a stack with the mapping above it */
            add_thread_stack(&stacks, thread_stack_first_in(target, pagemap, rest));
    }
    return stacks;
}
