#include "layout/block.h"

/* Pages beyond the canary are never touched, so headroom and sparse blocks cost no memory. */
enum { MIN_TAIL_CANARY = 64, MAX_POISON = 128 * KIB };

/* A near miss of a live block is likelier than one of a freed block; a miss by many slots is nobody's. */
enum { FREED_HANDICAP = 64, SLOTS_SEARCHED = 4 };

Block block_in_slots(Zone *zone, uint32_t span, const Span *shape, SpanSlots *slots, uint32_t index)
{
    Block block = {zone, slots, span, index, shape->slot_count, shape->slot_size, .slot = &slots->slots[index]};
    block.head = atomic_load_explicit(&block.slot->head, memory_order_acquire);
    block.history = atomic_load_explicit(&block.slot->history, memory_order_relaxed);
    Range range = slot_block(zone, span, shape, slots, index, block.head);
    block.start = range.start;
    block.size = range.end - range.start;
    block.extent = zone->paged ? &slots->extents[index] : NULL;
    block.area.start = zone->paged ? block.extent->area_start : packed_slot_start(zone, span, shape, index);
    block.area.end = zone->paged ? block.extent->area_end : block.area.start + shape->slot_size;
    return block;
}

bool block_beside(const Block *block, int step, Block *beside)
{
    uint32_t index = block->index + (uint32_t)step;
    if (index >= block->slot_count)
        return false;
    Span shape = {.slot_size = block->slot_size, .slot_count = (uint16_t)block->slot_count};
    *beside = block_in_slots(block->zone, block->span, &shape, block->slots, index);
    return true;
}

static uint64_t distance_to(const Block *block, Address address)
{
    if (block_is(block, SLOT_UNUSED))
        return UINT64_MAX;
    if (address == block->start || (address > block->start && address < block_end(block)))
        return 0;
    if (block_is(block, SLOT_LIVE) &&
        (address == block_end(block) || range_holds(block_front_canary(block), address)) && !block->extent)
        return 0;
    uint64_t distance = address < block->start ? block->start - address : address - block_end(block) + 1;
    return distance + (block_is(block, SLOT_LIVE) ? 0 : FREED_HANDICAP);
}

bool block_nearest_to(const Block *here, Address address, Block *block)
{
    Block best = *here, candidate;
    for (int step = -SLOTS_SEARCHED; step <= SLOTS_SEARCHED; step++)
        if (block_beside(here, step, &candidate) && distance_to(&candidate, address) < distance_to(&best, address))
            best = candidate;
    *block = best;
    return !block_is(block, SLOT_UNUSED);
}

Range block_front_canary(const Block *block)
{
    Address page = block->extent ? align_down(block->start - 1, PAGE_BYTES) : 0;
    return (Range){max_u64(block->area.start, page), block->start};
}

Range block_tail_canary(const Block *block)
{
    Address page = block->extent ? align_up(block_end(block) + MIN_TAIL_CANARY, PAGE_BYTES) : UINT64_MAX;
    return (Range){block_end(block), min_u64(block->area.end, page)};
}

Range block_poison(const Block *block)
{
    if (!block->extent)
        return block->area;
    Address start = align_down(block->start, MIN_SLOT);
    return (Range){start,
                   block->extent->open ? min_u64(align_up(block_end(block), MIN_SLOT), start + MAX_POISON) : start};
}

bool block_guards(const Block *block, Address address)
{
    if (!block->extent || (block->slot_count == 0 && !block->extent->guarded))
        return false;
    return !range_holds(block->area, address) || (!block_is(block, SLOT_LIVE) && !block->extent->open);
}

BlockFacts block_facts(const Block *block, uint32_t site)
{
    return (BlockFacts){.address = block->start,
                        .size = block->size,
                        .site = site,
                        .placement = block->extent && block->extent->guarded ? PLACEMENT_PAGED : PLACEMENT_PACKED,
                        .family = block_family(block),
                        .freed = !block_is(block, SLOT_LIVE)};
}

Kind block_access_kind(const Block *block, Address address)
{
    return !block                        ? KIND_INVALID_ACCESS
           : !block_is(block, SLOT_LIVE) ? KIND_USE_AFTER_FREE
           : address < block->start      ? KIND_HEAP_UNDERFLOW
                                         : KIND_HEAP_OVERFLOW;
}

static uint64_t gap(Address a, Address b)
{
    return a < b ? b - a : a - b;
}

/* The address is the poison plus some field's offset, which may reach into another block. The poison itself is usually
 * still in a register. */
bool block_of_poison(BlockFinder *find, void *context, Address pointer, const uint64_t *registers, size_t count,
                     Block *block)
{
    uint64_t best = MIB;
    for (size_t i = 0; i < count; i++) {
        Address start = registers[i] & ~POISON_BITS;
        Block candidate;
        if (gap(registers[i], pointer) < best && registers[i] >= POISON_BITS && find(context, start, &candidate) &&
            block_is(&candidate, SLOT_FREED) && candidate.start == start) {
            best = gap(registers[i], pointer);
            *block = candidate;
        }
    }
    Address address = pointer & ~POISON_BITS;
    return best < MIB ||
           (find(context, address, block) && block_is(block, SLOT_FREED) && address - block->start <= block->size);
}
