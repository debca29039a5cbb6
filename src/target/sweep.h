/* Goes through the memory that a target has written to. It touches no device, and no page that was never used. */
#pragma once

#include "target/target.h"

/* Returns false to end the sweep. */
typedef bool SweepVisitor(void *context, Address address, const uint8_t *bytes, size_t size);

/* In order of address, as far as it lies within `range`. It can be cancelled. */
void target_sweep(const Target *target, const MappingList *mappings, Range range, SweepVisitor *visit, void *context);
