/* Counts live blocks by the stack that allocated them. It keeps its tables in a region, and is for one use. */
#pragma once

#include "layout/incident.h"
#include "layout/stack.h"

typedef struct {
    StackId stack;
    LeakFacts facts; /* no blocks: an unused entry */
} CensusGroup;

typedef struct {
    CensusGroup *groups;
    size_t used;
    size_t count; /* once sorted */
    size_t capacity;
} Census;

bool census_init(Census *census, size_t max_groups);
void census_add(Census *census, StackId stack, LeakClass leak_class, size_t size);

/* Leaves the groups at the start of the array, leaks before reachable blocks and the largest first. */
void census_sort(Census *census);
