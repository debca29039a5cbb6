/* Finds a module's build ID among its notes. */
#pragma once

#include "layout/record.h"

/* Leaves the module as it is if there is none. `alignment` is that of the segment. */
void build_id_from_notes(const void *bytes, size_t total, uint64_t alignment, RecordModule *module);
