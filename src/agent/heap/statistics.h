/* The counts behind --stats. They take no lock, so the peak is exact only while one thread allocates. */
#pragma once

#include "agent/heap/block.h"
#include "layout/statistics.h"

void statistics_init(void);
void statistics_after_fork(void);

/* The block is live and the caller's. It gets SLOT_COUNTED. */
void statistics_count_allocation(void *pointer);

/* For a claimed block that has SLOT_COUNTED. */
void statistics_count_free(const Block *block);

Statistics statistics_of_process(void);

/* Reports those, and the rankings. */
void statistics_report(void);
