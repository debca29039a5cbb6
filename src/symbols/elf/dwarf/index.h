/* Functions, inlined calls and lines from a module's DWARF. Only the units that addresses fall into are read.
 *
 * libdw is not used for this. It cannot read packages or moved .dwo files, lets the lines of discarded code cover real
 * code, and unpacks every section before its first answer. */
#pragma once

#include "symbols/elf/dwarf/functions.h"
#include "symbols/elf/dwarf/split.h"
#include "symbols/elf/symbol_table.h"

/* One frame. NULL and 0 mean unknown. The strings live as long as the index. */
typedef struct {
    const char *name; /* it may be mangled */
    const char *file;
    unsigned line;
} Place;

typedef VECTOR(Place) PlaceList;

/* Why inlined calls may be missing from an answer, so that its line may not be in the function that it names. */
typedef struct {
    const char *missing_file; /* the .dwo file, or NULL */
    bool damaged;
} DwarfGap;

/* All that these point to must outlive the index. */
typedef struct {
    const ElfFile *file;
    const ElfFile *shared; /* may be closed */
    SymbolTable *symbols;
    SplitFiles *split_files;
    const TextList *own_files; /* the paths of the module and its debug file */
} DwarfInputs;

typedef struct DwarfIndex DwarfIndex;

/* NULL if the file has no DWARF that can be read. */
DwarfIndex *dwarf_index_create(DwarfInputs inputs);
void dwarf_index_destroy(DwarfIndex *index);

/* Appends the places at an address, innermost first. Appends nothing if no unit covers it. */
DwarfGap dwarf_index_describe(DwarfIndex *index, Address address, PlaceList *places);

/* The innermost call at an address, and its unit. NULL if no function is known to be there. */
const Invocation *dwarf_index_call_at(DwarfIndex *index, Address address, Unit **unit);

/* Where the line table's next row after this address starts, or 0. */
Address dwarf_index_next_row(DwarfIndex *index, Address address);

/* The module's own file. */
DwarfFile *dwarf_index_file(DwarfIndex *index);

/* The unit that holds the entries of one of that file: itself, or its split half. If that is missing, it returns NULL
 * and says so in `gap`. */
Unit *dwarf_index_whole_unit(DwarfIndex *index, Unit *unit, DwarfGap *gap);
