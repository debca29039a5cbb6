/* An ELF file on disk, and the search for the file that holds its debugging information. */
#pragma once

#include <gelf.h>

#include "layout/record.h"

typedef struct {
    Elf *elf; /* NULL: no file */
    int fd;
    char *path;
    const uint8_t *build_id;
    size_t build_id_size;
    uint64_t modified; /* nanoseconds */
} ElfFile;

/* Opens regular ELF files only, so no path can make it wait. */
bool elf_file_open(ElfFile *file, const char *path);
void elf_file_close(ElfFile *file);

/* NULL if it is missing or has no contents. */
Elf_Scn *elf_file_section(const ElfFile *file, const char *name);

bool elf_file_has_dwarf(const ElfFile *file);

/* As if it had been loaded at its own addresses, from `path`. */
RecordModule elf_file_as_module(const ElfFile *file, const char *path);

/* Whether this is the very file that was loaded: by build ID, or by time where it has none. */
bool elf_file_matches(const ElfFile *file, const RecordModule *module);

/* Looks for a file with DWARF, or else the best that there is: by build ID in the system's folder and anywhere under
 * `folders`, and by the debug link of `binary`, which may be closed. */
bool elf_file_find_debug(ElfFile *debug, const ElfFile *binary, const RecordModule *module, const OptionList *folders);
