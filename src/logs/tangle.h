/* Reports whose lines are interleaved, with nothing to tell whose each is. */
#pragma once

#include "logs/report.h"

/* Whether as many tables have begun as reports. */
bool tangle_has_all_tables(Report *const *reports, size_t count);

/* Settles the frames whose module is the same in every table, and adds a note to the last report. */
void tangle_settle(Desk *desk, Report *const *reports, size_t count);
