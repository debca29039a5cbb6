/* Counts the blocks in use by the stack that allocated them. Async-signal-safe. */
#pragma once

#include "census/view.h"
#include "mark/marker.h"

typedef struct {
    StackId stack;
    LeakFacts facts; /* no blocks: an unused entry */
} CensusGroup;

/* Once taken, its groups are in order: leaks before the rest, and the largest first. */
typedef struct {
    CensusGroup *groups;
    size_t count;
    size_t capacity;
    bool failed;
} Census;

/* Both return false if memory cannot be had or read. The census must be deinitialized even so. */

/* Counts without judging. The process may run meanwhile. */
bool census_take(Census *census, const HeapView *view);

typedef struct {
    WordSource words;
    /* Nothing is fetched from the view after this is called. */
    bool (*mark_roots)(void *context, const Marker *marker);
    void *context;
} RootFinder;

/* Tells what is lost from what is reachable. Mappings, and what was inherited at a fork, stay unjudged. The process
 * must hold still. */
bool census_judge(Census *census, const HeapView *view, const RootFinder *finder);

void census_deinit(Census *census);

/* Adds to the totals of each source. */
void census_totals(const Census *census, LeakFacts totals[SOURCE_COUNT]);
