/* An ELF file, for any processor. */
#pragma once

#include <gelf.h>

#include "base/cursor.h"
#include "layout/record.h"

typedef struct {
    const uint8_t *bytes;
    size_t size; /* 0: there is none */
} BuildId;

typedef struct {
    Elf *elf; /* NULL: no file. It can still be asked for its sections and closed */
    char *path;
    BuildId id;
    uint64_t modified; /* nanoseconds */
    void *unpacked;    /* the bytes of an embedded one */
} ElfFile;

/* Opens regular ELF files only, so no path can make it wait. It keeps no descriptor. */
bool elf_file_open(ElfFile *file, const char *path);
void elf_file_close(ElfFile *file);

/* Opens the MiniDebugInfo of `file`: a compressed file with the symbols that .dynsym lacks. */
bool elf_file_open_embedded(ElfFile *embedded, const ElfFile *file);

/* NULL if it is missing or has no contents. Of several it is the last, as gcc puts those with type units first. */
Elf_Scn *elf_file_section(const ElfFile *file, const char *name);

/* As they are in the file. The cursor has failed if `section` is NULL. */
Cursor elf_section_bytes(Elf_Scn *section);

bool elf_file_has_dwarf(const ElfFile *file);
bool elf_file_is_little_endian(const ElfFile *file);

/* Whether it is a program, a library or the debug file of one. The addresses in an object file mean nothing yet. */
bool elf_file_is_linked(const ElfFile *file);

/* Whether its code has been taken out. */
bool elf_file_is_debug_only(const ElfFile *file);

/* From the start of its first section of code to the end of its last. */
Range elf_file_code(const ElfFile *file);

/* The file into which dwz has moved what several debug files have in common. */
typedef struct {
    const char *path; /* NULL: there is none */
    BuildId id;
} SharedLink;

SharedLink elf_file_shared_link(const ElfFile *file);

/* As if it had been loaded at its own addresses, from `path`. */
RecordModule elf_file_as_module(const ElfFile *file, const char *path);

static inline BuildId module_build_id(const RecordModule *module)
{
    return (BuildId){module->build_id, module->build_id_size};
}

bool build_id_equal(BuildId a, BuildId b);

typedef struct {
    char text[sizeof "build ID " + 2UL * MAX_BUILD_ID];
} BuildIdText;

BuildIdText build_id_hex(BuildId id);

/* "build ID 3fa9...", or "no build ID". */
BuildIdText build_id_phrase(BuildId id);
