/* Ranges that do not overlap, in an array that others may read without a lock. A treap orders them. */
#pragma once

#include "agent/region.h"
#include "layout/directory.h"

typedef struct {
    RegionId region;
    Table *published;
    uint32_t root;
    uint32_t spare;
} RangeTable;

/* The first entry that reaches into the range, or NULL. An empty entry counts as one byte. It may be shortened in
 * place. */
Declared *range_table_first(const RangeTable *table, Range range);

/* Its range must be clear. If memory has run out it is not recorded. */
void range_table_add(RangeTable *table, Declared entry);

void range_table_remove(RangeTable *table, Declared *entry);
