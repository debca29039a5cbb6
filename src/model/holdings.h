/* What `inquest leaks` found: the stacks that hold memory, have lost it, or have grown. */
#pragma once

#include "model/finding.h"

typedef struct {
    FindingList findings; /* in order of rank */
    size_t stacks;        /* how many qualify, shown or not */
    size_t snapshots;
    char *verdict;
    char *next;
    TextList notes;
    int pid; /* this and the rest are of the latest snapshot; 0 or NULL if unknown */
    char *program;
    uint64_t time; /* nanoseconds since 1970 */
    uint64_t pause;
    bool cut_short; /* some snapshot is */
    LeakFacts totals[SOURCE_COUNT];
} Holdings;

void holdings_deinit(Holdings *holdings);
