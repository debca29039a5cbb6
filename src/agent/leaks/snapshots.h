/* The snapshots that the agent writes by itself, and GuardRails' track files. Other threads run on meanwhile.
 * Async-signal-safe. */
#pragma once

#include "base/compiler.h"

/* Claims the signals that ask for them. Call it before signals_init. */
void snapshots_init(void);

/* Writes one if the high-water mark has risen by --snapshot-growth. It adds up the counts of all threads. */
void snapshots_watch_growth(void);

void snapshots_at_exit(void);
void snapshots_after_fork(void);
