/* The ELF files under --symbols. They are listed, and each is looked into, once: when the first is needed. */
#pragma once

#include "model/finding.h"
#include "symbols/elf/file.h"

typedef struct {
    char *path;
    BuildId id;
    uint64_t modified;
    bool is_linked;
    bool is_debug_only;
    bool is_split; /* a .dwo or .dwp file */
} InventoryEntry;

typedef VECTOR(InventoryEntry) InventoryEntries;

/* Set `folders`, and the rest to zero. */
typedef struct {
    const OptionList *folders;
    InventoryEntries entries;
    bool listed;
    bool cut_short; /* there were too many files */
} Inventory;

/* In the order of their paths. */
const InventoryEntries *inventory_entries(Inventory *inventory);

void inventory_deinit(Inventory *inventory);
