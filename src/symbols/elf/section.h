/* The contents of an ELF section. One that is compressed, with zlib or zstd, is unpacked only as far as it is read. */
#pragma once

#include "base/cursor.h"
#include "symbols/elf/file.h"

/* All zeros is an empty one. */
typedef struct {
    const uint8_t *data;
    size_t size;
    size_t ready; /* how much of it is unpacked */
    struct Unpacker *unpacker;
} Section;

/* Also finds .debug_NAME under its old compressed name. It is empty if it is missing, or packed in an unknown way. The
 * file must outlive it. */
void section_init(Section *section, const ElfFile *file, const char *name);
void section_deinit(Section *section);

/* These give a failed cursor unless all the bytes can be had. */
Cursor section_slice(Section *section, uint64_t offset, uint64_t size);
Cursor section_from(Section *section, uint64_t offset);

/* NULL unless a string starts there and ends within the section. */
const char *section_string(Section *section, uint64_t offset);
