/* Functions, inlined calls and lines from DWARF. It indexes units and functions itself, as libdw's look-ups are slow
 * and find nothing in builds without .debug_aranges or with link-time optimization. */
#pragma once

#include "model/frame.h"
#include "symbols/elf/file.h"

typedef struct DwarfIndex DwarfIndex;

/* NULL if the file has no DWARF that can be read. The file must outlive the index. */
DwarfIndex *dwarf_index_create(const ElfFile *file);
void dwarf_index_destroy(DwarfIndex *index);

/* Appends the frames at an address, innermost first, with their functions, files and lines. `symbol` is the name that
 * the symbol table gives the outermost, or NULL. Appends nothing if the address is not covered. */
void dwarf_index_describe(DwarfIndex *index, Address address, const char *symbol, FrameList *frames);
