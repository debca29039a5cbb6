/* Ranks the stacks of one snapshot by what they hold, of two by their growth, and of more by their steady growth. */
#pragma once

#include "dotnet/frames.h"
#include "model/holdings.h"
#include "model/snapshot.h"
#include "symbols/symbolizer.h"

typedef struct {
    bool lost;
    bool by_count;
    size_t top;           /* 0 for all */
    ManagedCode *managed; /* of the process or core that the last snapshot is of, or NULL */
} Ranker;

/* The snapshots are in order of time. `live_pid` is the process that the last was just taken from, or 0. */
Holdings diagnose_holdings(Symbolizer *symbolizer, const Snapshot *snapshots, size_t count, int live_pid,
                           const Ranker *ranker);
