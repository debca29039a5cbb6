/* realloc. A block moves, so that stale pointers show, unless it is large and keeps changing size: moving that every
 * time would take quadratic time, so it gets headroom and stays. */
#include "agent/heap/heap.h"

#include <errno.h>

#include "agent/heap/emergency.h"
#include "agent/heap/limits.h"
#include "agent/heap/patterns_x86_64.h"
#include "agent/heap/request.h"
#include "agent/heap/statistics.h"
#include "agent/intercept/next.h"
#include "agent/intercept/other_allocators.h"

enum { MIN_GROWING_BLOCK = 2 * KIB };

DECLARE_NEXT(void *, memcpy, void *, const void *, size_t);
DECLARE_NEXT(void *, memset, void *, int, size_t);

static bool keeps_changing(const Block *block, size_t size)
{
    return (block->head & SLOT_RESIZED) && size >= MIN_GROWING_BLOCK &&
           !(block->head & (SLOT_EXCUSED | SLOT_WATCHED | SLOT_HOST));
}

static bool can_stay(const Block *block, size_t size, size_t alignment)
{
    size_t capacity = block->area.end - block->start - (block->extent && block->extent->guarded ? 0 : 1);
    /* A paged block that ends at its guard would lose it by shrinking, which is worth avoiding while moving is cheap.
     */
    bool loses_guard = block->extent && size < block->size && size <= MIB && capacity - block->size < BLOCK_ALIGNMENT;
    return keeps_changing(block, size) && size <= capacity && (size >= block->size || size >= capacity / 2) &&
           !loses_guard && block->start % max_u64(alignment, 1) == 0;
}

/* Only the canary bytes that are given up are checked, so that the time depends on the change and not on the size. */
static bool resize_in_place(Block *block, size_t size, const Stack *stack)
{
    Block resized = *block;
    resized.size = size;
    Range before = block_tail_canary(block), after = block_tail_canary(&resized);
    uint64_t head = block->head;
    if (!canary_intact(before.start, min_u64(after.start, before.end)) ||
        !canary_intact(max_u64(after.end, before.start), before.end) ||
        !atomic_compare_exchange_strong(&block->slot->head, &head, (head & ~(uint64_t)SLOT_STATE_MASK) | SLOT_BUSY))
        return false;

    if (head & SLOT_COUNTED)
        statistics_count_free(block);
    canary_fill(after.start, min_u64(before.start, after.end));
    canary_fill(max_u64(before.end, after.start), after.end);
    if (size > block->size && agent.options.fill != NO_FILL)
        NEXT(memset)((void *)before.start, (int)agent.options.fill, size - block->size);
    size_t slack = block->extent ? 0 : slot_slack(head) + block->size - size;
    if (block->extent)
        block->extent->size = size;
    atomic_store_explicit(&block->slot->history, self.number, memory_order_relaxed);
    head = live_head(head & (SLOT_ALIGNMENT_MASK | SLOT_RESIZED | SLOT_RETIRED), stack) | slack << SLOT_SLACK_SHIFT;
    atomic_store_explicit(&block->slot->head, head, memory_order_release);
    CLEANUP(cache_leave) Cache *cache = cache_enter();
    if (cache)
        cache_count_block(cache, (void *)block->start, (int64_t)(size - block->size));
    return true;
}

/* A large block is new memory, so pages of zeros need not be written, and a sparse block stays sparse. */
static void *copy_sparsely(char *to, const char *from, size_t size)
{
    for (size_t done = 0; done < size; done += PAGE_BYTES)
        if (size - done < PAGE_BYTES || from[done] || !pattern_holds((Address)from + done, PAGE_BYTES, 0))
            NEXT(memcpy)(to + done, from + done, min_u64(size - done, PAGE_BYTES));
    return to;
}

static void *copy_to_new(const void *pointer, size_t old_size, Request request)
{
    void *moved = heap_serve(request);
    size_t size = min_u64(old_size, request.size);
    if (moved && size >= MIB && agent.options.fill == NO_FILL)
        return copy_sparsely(moved, pointer, size);
    return moved ? NEXT(memcpy)(moved, pointer, size) : NULL;
}

void *heap_resize(void *pointer, size_t size, size_t alignment, Stack *stack)
{
    Request request = {.size = size, .alignment = alignment, .flags = SLOT_RESIZED, .stack = stack};
    size_t old_size;
    if (!heap_owns(pointer) && (emergency_owns(pointer, &old_size) || other_allocator_size(pointer, &old_size))) {
        void *moved = copy_to_new(pointer, old_size, request);
        if (moved)
            heap_release(pointer, FAMILY_MALLOC, ANY_SIZE, stack);
        return moved;
    }

    Block block;
    if (!heap_vet(pointer, FAMILY_MALLOC, ANY_SIZE, stack, &block))
        return heap_serve(request); /* the old contents are gone, but the program goes on */
    request.replaced = block.size;
    if ((Address)pointer == block.start && can_stay(&block, size, alignment)) {
        if (!(request.allowed = limits_allow(&request))) {
            limits_failed(size, stack);
            errno = ENOMEM;
            return NULL;
        }
        if (resize_in_place(&block, size, stack))
            return pointer;
    }
    if (keeps_changing(&block, size) && size > block.size && size - block.size < block.size / 4)
        request.capacity = size + size / 2;
    void *moved = copy_to_new(pointer, block_end(&block) - (Address)pointer, request);
    if (moved && heap_claim(&block, stack))
        heap_retire(&block, stack);
    return moved;
}
