/* The cores that one command has written. */
#pragma once

#include "base/memory.h"

typedef struct {
    char *path;
    char *reason; /* NULL if no trigger was awaited */
    int signal;   /* that the core names, or 0 */
    int tid;      /* that caused it, or 0 */
    size_t threads;
    uint64_t memory_bytes;
    uint64_t unreadable_bytes; /* stored as zeros */
    uint64_t pause_nanoseconds;
    bool forked; /* a process that is suspended or about to end is not */
} DumpSummary;

typedef VECTOR(DumpSummary) DumpList;

void dump_summary_deinit(DumpSummary *summary);
void dumps_deinit(DumpList *dumps);
