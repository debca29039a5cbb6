/* Finds the stacks of a process without stopping it: the main one, and those that glibc has made for threads. */
#pragma once

#include "footprint/regions.h"
#include "heap/thread_stacks.h"

/* In no order, and some more than once. The caller frees the items. */
StackRanges stacks_among(const Subject *subject, const Regions *regions, Pagemap *pagemap);
