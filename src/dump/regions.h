/* Chooses the memory that goes into a dump, while the process is stopped. */
#pragma once

#include "target/modules.h"
#include "target/stop.h"

typedef enum {
    KEEP_NOTHING,
    KEEP_USED, /* pages that were never used, and guard regions, are left alone and stored as zeros */
    KEEP_ALL,
} Keeping;

/* What the child of a fork gets of a mapping. */
typedef enum {
    INHERIT_COPY,
    INHERIT_OTHER,      /* the same pages, zeros or nothing */
    INHERIT_ON_REQUEST, /* userfaultfd manages it, and the fork itself may wait for the program */
} Inheritance;

/* A part of one mapping. */
typedef struct {
    Range range;
    const Mapping *mapping;
    Keeping keeping;
    Inheritance inheritance; /* known only for a full dump */
} Region;

/* In order of address. Together they cover every mapping. */
typedef VECTOR(Region) RegionList;

/* All that cannot be had from the files again, except what the program has asked to leave out. How much of
 * its own that is gets added to `withheld_bytes`. */
Error *regions_for_full_dump(const Target *target, const MappingList *mappings, const ModuleList *modules,
                             RegionList *regions, uint64_t *withheld_bytes);

/* Stacks, what a debugger needs to find and identify the modules, and what is `wanted` besides. That is added to. */
void regions_for_mini_dump(const Target *target, const MappingList *mappings, const ModuleList *modules,
                           const ThreadList *threads, RangeList *wanted, RegionList *regions);

/* The same with these ranges in place of the stacks. The list is added to, and sorted. */
void regions_for_ranges(const Target *target, const MappingList *mappings, const ModuleList *modules, RangeList *wanted,
                        RegionList *regions);

/* How much of their memory is kept. */
uint64_t regions_bytes(const RegionList *regions);

/* For those who choose: covers the mapping as far as `range` with nothing, and then adds that. */
void regions_add(RegionList *regions, const Mapping *mapping, Range range, Keeping keeping);

/* Covers what is left of the mapping with nothing. */
void regions_finish(RegionList *regions, const Mapping *mapping);
