/* Finds the halves of units that -gsplit-dwarf leaves out of the program, in .dwo files and .dwp packages. A half is
 * used only if its ID is that of its skeleton. */
#pragma once

#include "symbols/elf/dwarf/unit.h"
#include "symbols/elf/inventory.h"

/* Set `inventory`, and the rest to zero. */
typedef struct {
    Inventory *inventory;
    VECTOR(struct SplitFile *) files;
    VECTOR(struct SplitUnit) units; /* of those files */
    Index units_by_id;
    Index entries_by_id; /* of the inventory */
    bool surveyed;
} SplitFiles;

void split_files_deinit(SplitFiles *files);

/* Looks where the compiler wrote it, beside the module's `own_files`, in their packages, and under --symbols. The
 * caller owns the unit, which must not outlive `files`. NULL if it is not found. */
Unit *split_files_find(SplitFiles *files, Unit *skeleton, const TextList *own_files);
