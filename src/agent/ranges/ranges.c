#include "agent/ranges/ranges.h"

#include "agent/agent.h"
#include "agent/heap/heap.h"
#include "agent/lock.h"
#include "agent/ranges/table.h"
#include "agent/stacks/depot.h"

static RangeTable mappings = {.region = REGION_MAPPINGS, .published = &directory.mappings};
static RangeTable pooled = {.region = REGION_POOLED, .published = &directory.pooled};
static _Atomic uint64_t mapped_bytes;

static Declared entry_for(Range range, bool reserved, StackId stack)
{
    return (Declared){.start = range.start,
                      .size = range.end - range.start,
                      .stack = stack,
                      .thread = self.number,
                      .reserved = reserved};
}

static void add_mapping(Range range, bool reserved, StackId stack)
{
    if (range.start >= range.end)
        return;
    range_table_add(&mappings, entry_for(range, reserved, stack));
    mapped_bytes += reserved ? 0 : range.end - range.start;
}

/* Takes out the part of a mapping that lies in the range, and returns that part. */
static Range carve(Declared *entry, Range range)
{
    Declared old = *entry;
    Range part = {max_u64(range.start, old.start), min_u64(range.end, old.start + old.size)};
    range_table_remove(&mappings, entry);
    mapped_bytes -= old.reserved ? 0 : old.size;
    add_mapping((Range){old.start, part.start}, old.reserved, old.stack);
    add_mapping((Range){part.end, old.start + old.size}, old.reserved, old.stack);
    return part;
}

static void remove_pooled(Range range)
{
    for (Declared *entry; (entry = range_table_first(&pooled, range));)
        range_table_remove(&pooled, entry);
}

MappingFacts mappings_remove(Range range)
{
    MappingFacts facts = {0};
    if (self.locks_held)
        return facts;
    HOLD_LOCK(LOCK_RANGES);
    for (Declared *entry; (entry = range_table_first(&mappings, range)); carve(entry, range))
        if (entry->start <= range.start)
            facts = (MappingFacts){depot_get(entry->stack), entry->reserved};
    remove_pooled(range);
    return facts;
}

void mappings_add(Range range, bool reserved, const Stack *stack)
{
    if (self.locks_held)
        return;
    mappings_remove(range);
    HOLD_LOCK(LOCK_RANGES);
    if (!range_table_first(&mappings, range)) /* or else the program's threads race for this address */
        add_mapping(range, reserved, stack->id);
}

void mappings_protect(Range range, bool reserved, const Stack *stack)
{
    if (self.locks_held)
        return;
    HOLD_LOCK(LOCK_RANGES);
    for (Declared *entry; (entry = range_table_first(&mappings, range));) {
        Address end = entry->start + entry->size;
        if (entry->reserved != reserved)
            add_mapping(carve(entry, range), reserved, stack->id);
        range.start = end;
    }
}

uint64_t mappings_bytes(void)
{
    return mapped_bytes;
}

void pools_add(Range block, const Stack *stack)
{
    if (self.locks_held)
        return;
    heap_flag((const void *)block.start, SLOT_HOST);
    HOLD_LOCK(LOCK_RANGES);
    remove_pooled((Range){block.start, max_u64(block.end, block.start + 1)});
    range_table_add(&pooled, entry_for(block, false, stack->id));
}

void pools_remove(Range range)
{
    if (self.locks_held)
        return;
    HOLD_LOCK(LOCK_RANGES);
    remove_pooled(range);
}
