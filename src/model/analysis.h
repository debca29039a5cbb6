/* What `analyze` has found in a target. Strings are owned. */
#pragma once

#include "model/blocks.h"

typedef struct {
    const char *name; /* static, such as "deadlocks" */
    bool was_made;
    char *result; /* in a few words; or why it was not made */
} Check;

typedef struct {
    int pid;
    char *program;
    char *verdict;
    FindingList findings; /* the worst first */
    VECTOR(Check) checks;
    VECTOR(BlockGroup) owners; /* of the most memory */
    TextList notes;
    uint64_t pause; /* nanoseconds */
} Analysis;

void analysis_deinit(Analysis *analysis);
