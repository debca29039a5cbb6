/* The units of a DWARF file, and the tables that give their attributes meaning. Nothing in a file is trusted. */
#pragma once

#include "symbols/elf/dwarf/entries.h"

typedef enum {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_ADDR,
    DEBUG_ARANGES,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_LOC,
    DEBUG_LOCLISTS,
    DEBUG_TYPES,
    DEBUG_SECTION_COUNT,
} DebugSection;

typedef struct Unit Unit;

typedef struct DwarfFile {
    Section sections[DEBUG_SECTION_COUNT];
    Range code;               /* linkers leave what they discard at addresses outside it */
    struct DwarfFile *shared; /* what dwz moved out of it, or NULL */
    VECTOR(struct UnitSlot) units;
    uint64_t listed; /* how far into .debug_info those reach */
    VECTOR(Unit *) type_units;
    Index type_units_by_signature;
    bool has_type_units;
} DwarfFile;

/* Where a unit's parts start in their sections. Other than `info`, they are 0 outside a .dwp package. */
typedef struct {
    uint64_t info;
    uint64_t abbreviations;
    uint64_t strings;
    uint64_t ranges;
    uint64_t locations;
    bool in_types; /* `info` is in the .debug_types of DWARF 4 */
} UnitPlace;

struct Unit {
    DwarfFile *file;
    Unit *skeleton; /* of a split unit: its half in the program, which has the addresses and lines. Otherwise itself */
    Entries entries;
    uint64_t root_offset;
    Attributes root;
    uint64_t split_id;
    uint64_t signature; /* these two are of a type unit */
    uint64_t type_offset;
    uint64_t strings_base;
    uint64_t ranges_base;
    uint64_t locations_start; /* what the offsets of location lists count from */
    uint64_t locations_base;  /* of the table that their indexes refer to */
};

/* An entry. `unit` is NULL if there is none. */
typedef struct {
    Unit *unit;
    uint64_t offset;
} EntryRef;

/* `suffix` ends the names of its sections: "" or ".dwo". `elf` must outlive it. */
void dwarf_file_init(DwarfFile *file, const ElfFile *elf, const char *suffix);
void dwarf_file_deinit(DwarfFile *file);

/* The entry at an offset in .debug_info. The file owns its unit. */
EntryRef dwarf_file_entry(DwarfFile *file, uint64_t offset);

/* The unit at `*offset`, or NULL if it cannot be read. Moves `*offset` to the next, or to the end of .debug_info. */
Unit *dwarf_file_next_unit(DwarfFile *file, uint64_t *offset);

/* Fills `type_units`, with what -fdebug-types-section makes. Those of split files are left out. */
void dwarf_file_list_type_units(DwarfFile *file);

/* A unit that the caller owns, or NULL. `skeleton` is NULL unless it is a split one. */
Unit *unit_create(DwarfFile *file, UnitPlace place, Unit *skeleton);
void unit_destroy(Unit *unit);

/* Each fails, with NULL or false, on a value that is absent, of another kind, or out of bounds. */
const char *unit_string(Unit *unit, Value value);
bool unit_address(Unit *unit, Value value, Address *address);
EntryRef unit_reference(Unit *unit, Value value);

/* Reads an index into the unit's addresses, and fails the cursor if there is no such address. */
Address unit_read_indexed_address(Unit *unit, Cursor *cursor);

/* A list of ranges or locations, by its place in the table of offsets at `base`. */
Cursor unit_indexed_list(const Unit *unit, Section *lists, uint64_t base, uint64_t index);

/* Whether it is known to be written in C, where functions have neither scopes nor mangled names. */
bool unit_is_c(const Unit *unit);
