/* Collects the findings of a run from the records of all its processes: repeats merged, suppressions applied. */
#pragma once

#include "base/index.h"
#include "diagnose/suppressions.h"
#include "launch/server.h"
#include "symbols/symbolizer.h"

typedef struct {
    RunResult *result;
    Symbolizer *symbolizer;
    Suppressions suppressions;
    Index places; /* of the findings; both by identity */
    Index suppressed;
    LeakFacts suppressed_leaks[LEAK_CLASS_COUNT];
} Ledger;

typedef struct {
    const Finding *finding; /* until the next entry; NULL if it is suppressed */
    bool is_new;
    uint32_t tally;
} LedgerEntry;

/* Reads the suppressions. The ledger must be deinitialized even after an error. */
Error *ledger_init(Ledger *ledger, const Options *options, RunResult *result);
void ledger_deinit(Ledger *ledger);

/* `options` are those of its program. A new finding gets copies of the notes. */
LedgerEntry ledger_enter(Ledger *ledger, const Record *record, const Options *options, const TextList *notes);

void ledger_enter_statistics(Ledger *ledger, const Record *record);

/* Completes the counts and the totals of leaks, and puts the findings in order. */
void ledger_close(Ledger *ledger, const ServerTotals *totals);
