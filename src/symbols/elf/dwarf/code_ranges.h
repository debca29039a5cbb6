/* The addresses that DWARF's entries and units cover. Code that the linker discarded is left out. */
#pragma once

#include "symbols/elf/dwarf/unit.h"
#include "symbols/elf/ranges.h"

/* Adds the ranges of an entry, each with `value`. Returns false if they cannot be read. */
bool add_entry_ranges(RangeIndex *index, Unit *unit, const Attributes *attributes, uint64_t value);

/* Adds what .debug_aranges lists, which may be only some of the units, or none. A value is the offset of a unit. */
void add_listed_unit_ranges(RangeIndex *index, DwarfFile *file);

/* The same for all units, from the units themselves. */
void add_all_unit_ranges(RangeIndex *index, DwarfFile *file);
