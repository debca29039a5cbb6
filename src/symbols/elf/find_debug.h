/* Finds the files that hold a module's debugging information. Each is checked by its contents before it is used. */
#pragma once

#include "symbols/elf/inventory.h"
#include "symbols/elf/servers.h"

/* The places that all modules share. */
typedef struct {
    Inventory inventory;
    Servers servers;
} DebugSources;

typedef struct {
    ElfFile file;         /* closed if there is none */
    char *server_failure; /* why debuginfod was no help, or NULL */
} DebugFile;

/* A file with DWARF, or else the best that there is: by build ID in the system's folder, by the debug link of `binary`,
 * under --symbols, and from debuginfod. `binary` may be closed. */
DebugFile find_debug_file(DebugSources *sources, const RecordModule *module, const ElfFile *binary);

/* The file that `link`, which is in `debug`, refers to. */
DebugFile find_shared_file(DebugSources *sources, const ElfFile *debug, SharedLink link);

void debug_file_deinit(DebugFile *debug);
