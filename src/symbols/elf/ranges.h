/* A sorted index of address ranges, which may overlap. */
#pragma once

#include "base/memory.h"

typedef struct {
    Address start;
    Address end;
    Address reach;  /* the highest end of this range and all before it */
    uint64_t value; /* among ranges with one start, the lowest wins */
} IndexedRange;

typedef VECTOR(IndexedRange) RangeIndex;

void range_index_add(RangeIndex *index, Address start, Address end, uint64_t value);
void range_index_sort(RangeIndex *index);

/* The range that holds the address and starts last, or NULL. */
const IndexedRange *range_index_find(const RangeIndex *index, Address address);
