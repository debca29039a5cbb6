/* Finds the file that a module was loaded from. */
#pragma once

#include "symbols/elf/inventory.h"

typedef struct {
    ElfFile file;    /* closed if there is none; it may be a debug file if the module is known by name only */
    bool unverified; /* nothing proves that it is the one */
    char *refusal;   /* why a file of that name is not used, or NULL */
} Binary;

/* By build ID, or else by name and time, or else by name. `pid` is the process, if it may still be running, or 0. */
Binary find_binary(Inventory *inventory, const RecordModule *module, int pid);

/* A module's build ID can lead to its debug file without the binary. This looks further for one that is still missing.
 */
void find_binary_by_content(Binary *binary, Inventory *inventory, const RecordModule *module);

void binary_deinit(Binary *binary);
