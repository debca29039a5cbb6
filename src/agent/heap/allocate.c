/* Allocation: the fast path for a small packed block, and the choice of placement for the rest. */
#include "agent/heap/heap.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/heap/damage.h"
#include "agent/heap/emergency.h"
#include "agent/heap/limits.h"
#include "agent/heap/paged.h"
#include "agent/heap/patterns_x86_64.h"
#include "agent/heap/quarantine.h"
#include "agent/intercept/next.h"
#include "agent/production/production.h"
#include "agent/uplink.h"
#include "base/system.h"

/* From here on the kernel is asked whether it would grant the memory, as it would be by glibc. */
enum { HUGE_BLOCK = 256 * MIB, PACKED_OVERHEAD = FRONT_CANARY + 1 };

DECLARE_NEXT(void *, memset, void *, int, size_t);

static COLD void report_dirty_slot(SlotRef ref, const Stack *stack)
{
    Block block = block_in_span(&packed_zone, ref_span(ref), ref_index(ref));
    damage_check(&block, NOTICED_AT_REUSE, stack);
}

/* Takes a slot from a bin that has one. Its poison is checked only now, when the program is about to need its cache
 * lines anyway, and is wiped so that no uninitialized pointer can pass for a dangling one. */
ALWAYS_INLINE SlotRef take_slot(Bin *bin, const Stack *stack)
{
    const SlotRef *top = &bin->refs[--bin->count];
    SlotRef ref = *top, coming = top[-PREFETCH_AHEAD];
    __builtin_prefetch(ref_packed_slot(coming), 1);
    __builtin_prefetch((char *)packed_zone.base + ref_offset(coming), 1);
    __builtin_prefetch((char *)packed_zone.base + ref_offset(coming) + bin->slot_size - 1, 1);

    Slot *slot = ref_packed_slot(ref);
    Address start = packed_zone.base + ref_offset(ref);
    uint64_t head = atomic_load_explicit(&slot->head, memory_order_relaxed);
    if (slot_state(head) == SLOT_FREED) {
        if (unlikely(!slot_poison_intact(start, bin->slot_size, head)))
            report_dirty_slot(ref, stack);
        atomic_store_explicit(&slot->head, SLOT_BUSY, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
        pattern_fill(start, bin->slot_size, 0);
    }
    return ref;
}

ALWAYS_INLINE void publish_slot(SlotRef ref, uint64_t head, size_t slack)
{
    Slot *slot = ref_packed_slot(ref);
    atomic_store_explicit(&slot->history, self.number, memory_order_relaxed);
    atomic_store_explicit(&slot->head, head | slack << SLOT_SLACK_SHIFT, memory_order_release);
}

/* The slot size that the request needs, or 0 if it is too large to be packed. */
static size_t packed_size_for(const Request *request)
{
    size_t padding = request->alignment > BLOCK_ALIGNMENT ? request->alignment - BLOCK_ALIGNMENT : 0;
    size_t bytes = max_u64(request->size, request->capacity) + PACKED_OVERHEAD + padding;
    return bytes <= MAX_SLOT && request->alignment <= PAGE_BYTES ? bytes : 0;
}

static void *packed_allocate(Cache *cache, const Request *request)
{
    unsigned size_class = size_class_of(packed_size_for(request));
    Bin *bin = &cache->bins[size_class];
    if (bin->count == 0 && !cache_refill(cache, size_class))
        return NULL;
    SlotRef ref = take_slot(bin, request->stack);
    uint64_t head = live_head(request->flags, request->stack);
    if (request->alignment > BLOCK_ALIGNMENT)
        head |= log2_floor(request->alignment) << SLOT_ALIGNMENT_SHIFT;
    Address start = packed_zone.base + ref_offset(ref), block = packed_block_start(start, head);
    canary_fill(start, block);
    canary_fill(block + request->size, start + bin->slot_size);
    if (request->zeroed)
        NEXT(memset)((void *)block, 0, request->size);
    HOLD_POINTER(block);
    publish_slot(ref, head, bin->slot_size - FRONT_CANARY - request->size);
    return (void *)block;
}

static void *place(Cache *cache, const Request *request, Choice choice)
{
    bool fits_packed = packed_size_for(request) != 0;
    bool paged = choice != CHOICE_PACKED || (!fits_packed && agent.options.guard != GUARD_OFF);
    void *block = paged ? paged_allocate(request, choice == CHOICE_FOCUSED) : NULL;
    if (block) {
        uplink_count(COUNTER_PAGED, 1);
        uplink_count(COUNTER_FOCUSED, choice == CHOICE_FOCUSED);
        return block;
    }
    block = fits_packed ? packed_allocate(cache, request) : unguarded_allocate(request);
    uplink_count(COUNTER_GUARDS_REFUSED, block && paged);
    return block;
}

static bool kernel_would_grant(size_t size)
{
    long probe = SYSTEM_CALL(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (probe > 0)
        SYSTEM_CALL(SYS_munmap, probe, size);
    return probe > 0;
}

static void *serve(Cache *cache, Request *request)
{
    if ((!request->allowed && !limits_allow(request)) || request->size >= ZONE_LIMIT ||
        request->alignment >= ZONE_LIMIT || (request->size >= HUGE_BLOCK && !kernel_would_grant(request->size)))
        return NULL;
    Choice choice = sites_choose(request->stack, request->size, &cache->sampler);
    if (choice == CHOICE_FOCUSED && request->size <= MIB) /* headroom would keep the guard away */
        request->capacity = 0;
    void *block = place(cache, request, choice);
    if (!block) {
        quarantine_empty(cache);
        cache_drain(cache);
        request->capacity = 0;
        block = place(cache, request, choice);
    }
    if (block)
        cache_count_block(cache, block, (int64_t)request->size);
    return block;
}

void *heap_serve(Request request)
{
    if (agent.options.production && production_declines(&request))
        return production_forward(&request);
    CLEANUP(cache_leave) Cache *cache = cache_enter();
    void *block = cache             ? serve(cache, &request)
                  : self.locks_held ? emergency_allocate(request.size, request.alignment)
                                    : NULL;
    if (!block) {
        limits_failed(request.size, request.stack);
        errno = ENOMEM;
    } else if (agent.options.fill != NO_FILL && !request.zeroed) {
        NEXT(memset)(block, (int)agent.options.fill, request.size);
    }
    return block;
}

/* NULL if the general way must be taken. */
ALWAYS_INLINE void *allocate_quickly(size_t size, Family family, const Stack *stack)
{
    Cache *cache = self.cache;
    if (unlikely(!cache || size >= LARGE_BLOCK || !atomic_load_explicit(&stack->settled, memory_order_relaxed)))
        return NULL;
    cache_take_own();
    unsigned size_class = size_class_of(size + PACKED_OVERHEAD);
    Bin *bin = &cache->bins[size_class];
    Address block = 0;
    if (likely(cache->sampler.countdown > 0 && (bin->count > 0 || cache_refill(cache, size_class)))) {
        cache->sampler.countdown--;
        cache->live_bytes += (int64_t)size;
        SlotRef ref = take_slot(bin, stack);
        size_t slack = bin->slot_size - FRONT_CANARY - size;
        block = packed_zone.base + ref_offset(ref) + FRONT_CANARY;
        slot_canaries_fill(block - FRONT_CANARY, bin->slot_size, slack);
        HOLD_POINTER(block);
        publish_slot(ref, live_head(family_flags(family), stack), slack);
    }
    cache_return_own(cache);
    return (void *)block;
}

void *heap_allocate(size_t size, Family family, Stack *stack)
{
    void *block = allocate_quickly(size, family, stack);
    return likely(block) ? block : heap_allocate_aligned(size, 0, family, stack);
}

void *heap_allocate_zeroed(size_t size, Stack *stack)
{
    void *block = allocate_quickly(size, FAMILY_MALLOC, stack);
    return likely(block) ? NEXT(memset)(block, 0, size)
                         : heap_serve((Request){.size = size, .stack = stack, .zeroed = true});
}

NOINLINE void *heap_allocate_aligned(size_t size, size_t alignment, Family family, Stack *stack)
{
    return heap_serve((Request){.size = size, .alignment = alignment, .flags = family_flags(family), .stack = stack});
}
