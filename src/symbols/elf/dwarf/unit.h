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
    DEBUG_SECTION_COUNT,
} DebugSection;

typedef struct Unit Unit;

typedef struct DwarfFile {
    Section sections[DEBUG_SECTION_COUNT];
    Range code;               /* linkers leave what they discard at addresses outside it */
    struct DwarfFile *shared; /* what dwz moved out of it, or NULL */
    VECTOR(struct UnitSlot) units;
    uint64_t listed; /* how far into .debug_info those reach */
} DwarfFile;

/* Where a unit's parts start in their sections. Other than `info`, they are 0 outside a .dwp package. */
typedef struct {
    uint64_t info;
    uint64_t abbreviations;
    uint64_t strings;
    uint64_t ranges;
} UnitPlace;

struct Unit {
    DwarfFile *file;
    Unit *skeleton; /* of a split unit: its half in the program, which has the addresses and lines. Otherwise itself */
    Entries entries;
    uint64_t root_offset;
    Attributes root;
    uint64_t split_id;
    uint64_t strings_base;
    uint64_t ranges_base;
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

/* A unit that the caller owns, or NULL. `skeleton` is NULL unless it is a split one. */
Unit *unit_create(DwarfFile *file, UnitPlace place, Unit *skeleton);
void unit_destroy(Unit *unit);

/* Each fails, with NULL or false, on a value that is absent, of another kind, or out of bounds. */
const char *unit_string(Unit *unit, Value value);
bool unit_address(Unit *unit, Value value, Address *address);
EntryRef unit_reference(Unit *unit, Value value);

/* Whether it is known to be written in C, where functions have neither scopes nor mangled names. */
bool unit_is_c(const Unit *unit);
