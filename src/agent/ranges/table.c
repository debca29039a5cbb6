#include "agent/ranges/table.h"

#include "base/hash.h"

enum { BEFORE, AFTER };

/* Entry 0 is never used, so 0 is no link. */
static Declared *entry_at(const RangeTable *table, uint32_t index)
{
    return (Declared *)table->published->items + index;
}

static uint64_t priority_of(uint32_t index)
{
    return hash_word(hash_word(0, index), 0);
}

Declared *range_table_first(const RangeTable *table, Range range)
{
    Declared *first = NULL;
    for (uint32_t index = table->root; index;) {
        Declared *entry = entry_at(table, index);
        bool too_early = entry->start + max_u64(entry->size, 1) <= range.start;
        first = too_early ? first : entry;
        index = entry->links[too_early];
    }
    return first && first->start < range.end && range.start < range.end ? first : NULL;
}

static uint32_t take_index(RangeTable *table)
{
    uint32_t index = table->spare;
    if (index) {
        table->spare = entry_at(table, index)->links[BEFORE];
        return index;
    }
    uint64_t count = max_u64(table->published->count, 1);
    if (count == UINT32_MAX || !region_reach(table->region, (count + 1) * sizeof(Declared)))
        return 0;
    table->published->items = region_base(table->region);
    table->published->count = count + 1;
    return (uint32_t)count;
}

void range_table_add(RangeTable *table, Declared entry)
{
    uint32_t index = take_index(table), *link = &table->root;
    if (!index)
        return;
    while (*link && priority_of(*link) > priority_of(index))
        link = &entry_at(table, *link)->links[entry_at(table, *link)->start < entry.start];

    /* What hung here is split between the two sides of the new entry. */
    uint32_t *ends[2] = {&entry.links[BEFORE], &entry.links[AFTER]};
    for (uint32_t rest = *link; rest;) {
        bool side = entry_at(table, rest)->start > entry.start;
        *ends[side] = rest;
        ends[side] = &entry_at(table, rest)->links[!side];
        rest = *ends[side];
    }
    *ends[BEFORE] = *ends[AFTER] = 0;
    *link = index;

    Address start = entry.start; /* comes last, as it is what a reader looks at */
    entry.start = 0;
    *entry_at(table, index) = entry;
    __atomic_store_n(&entry_at(table, index)->start, start, __ATOMIC_RELEASE);
}

void range_table_remove(RangeTable *table, Declared *entry)
{
    uint32_t *link = &table->root;
    while (entry_at(table, *link) != entry)
        link = &entry_at(table, *link)->links[entry_at(table, *link)->start < entry->start];
    uint32_t index = *link, sides[2] = {entry->links[BEFORE], entry->links[AFTER]};
    while (sides[BEFORE] && sides[AFTER]) {
        bool side = priority_of(sides[AFTER]) > priority_of(sides[BEFORE]);
        *link = sides[side];
        link = &entry_at(table, sides[side])->links[!side];
        sides[side] = *link;
    }
    *link = sides[BEFORE] | sides[AFTER];
    entry->start = 0;
    entry->links[BEFORE] = table->spare;
    table->spare = index;
}
