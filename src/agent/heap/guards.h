/* Makes pages inaccessible: by guard regions, which need no mappings, or else by protection, within a share of
 * vm.max_map_count. Ranges are whole pages. */
#pragma once

#include "base/compiler.h"

/* Guard regions cost page tables, so a range this long is closed as a mapping of its own, and cannot be opened again.
 */
enum { GUARDS_LONG_RANGE = 4 * MIB };

/* Accounts for one more accessible area between guards. False if guards have run out. */
bool guards_reserve(void);
void guards_unreserve(void);

/* Drops the contents. False if it cannot be done, as in locked memory. */
bool guards_close(Address start, size_t size);

/* The pages come back as zeros. */
bool guards_open(Address start, size_t size);

/* Opens one page for a moment, however it was closed, and closes it again. What was written there is usually kept. */
bool guards_lift(Address page);
void guards_lower(Address page);
