/* Gets the memory of a dump's regions into its output: from copies that were made earlier, or else from a process. */
#pragma once

#include "dump/output.h"
#include "dump/regions.h"

typedef struct {
    Range range;
    const void *bytes;
} MemoryPiece;

/* Set the target, and the rest to zero. */
typedef struct {
    const Target *target;
    VECTOR(MemoryPiece) pieces;
    VECTOR(void *) owned;
    uint64_t unreadable_bytes; /* stored as zeros */
} MemorySource;

void memory_source_deinit(MemorySource *source);

/* Copies the region now, so that the process need not stand still while it is written. */
void memory_source_keep(MemorySource *source, const Region *region);

void memory_source_write(MemorySource *source, const RegionList *regions, DumpOutput *output);
