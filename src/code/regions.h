/* A target's executable memory, and what fills it. */
#pragma once

#include "code/function.h"

typedef enum { REGION_MODULE, REGION_PRECOMPILED, REGION_COMPILED, REGION_STUBS, REGION_OTHER } CodeRegionKind;

extern const char *const code_region_kind_names[REGION_OTHER + 1];

/* All executable mappings of one file, or of one of .NET's heaps. Any other mapping is a region of its own. */
typedef struct {
    CodeRegionKind kind;
    char *name;
    RangeList ranges;
    uint64_t size;
    bool is_writable;
} CodeRegion;

typedef VECTOR(CodeRegion) CodeRegions;

/* In order of their first addresses. */
CodeRegions code_regions_read(Subject *subject);
void code_regions_deinit(CodeRegions *regions);

typedef struct {
    Range range;
    Address descriptor; /* of a managed method */
    const char *tier;   /* static; NULL for native code, and if it is not known */
} Occupant;

/* The functions, cold parts or methods in a region, in order. The caller frees the items. */
typedef VECTOR(Occupant) Occupants;
Occupants code_region_occupants(Subject *subject, const CodeRegion *region);
