/* The entries of one DWARF unit, and the abbreviations that they are written in. */
#pragma once

#include "base/index.h"
#include "base/memory.h"
#include "symbols/elf/dwarf/forms.h"

/* The attributes that name code, which are read together. GNU's forerunners of DWARF 5 share the fields of their
 * successors. */
typedef enum {
    FIELD_OTHER,
    FIELD_NAME,
    FIELD_LINKAGE_NAME,
    FIELD_ORIGIN, /* the abstract instance or the declaration, which says the rest */
    FIELD_ARTIFICIAL,
    FIELD_LOW_PC,
    FIELD_HIGH_PC,
    FIELD_RANGES,
    FIELD_CALL_FILE,
    FIELD_CALL_LINE,
    FIELD_LANGUAGE,
    FIELD_FOLDER,
    FIELD_LINES,
    FIELD_SPLIT_NAME,
    FIELD_SPLIT_ID,
    FIELD_ADDRESSES_BASE,
    FIELD_STRINGS_BASE,
    FIELD_RANGES_BASE,
    FIELD_COUNT,
} Field;

typedef struct {
    Value fields[FIELD_COUNT];
} Attributes;

/* Set the first three members, and the rest to zero. Offsets count from the start of `bytes`. */
typedef struct {
    Cursor bytes; /* the whole unit, with its header */
    Encoding encoding;
    Cursor unread_abbreviations; /* they are read only as far as they are needed */
    VECTOR(struct Abbreviation) abbreviations;
    VECTOR(struct Specification) specifications;
    Index displaced; /* the abbreviations whose code is not their position */
} Entries;

void entries_deinit(Entries *entries);

/* Returns the tag of the entry at `offset`, or 0 if it cannot be read. */
unsigned entries_read(Entries *entries, uint64_t offset, Attributes *attributes);

unsigned entries_tag(Entries *entries, uint64_t offset);

/* Any one attribute, by its DW_AT_ number. */
Value entries_value(Entries *entries, uint64_t offset, unsigned attribute);

/* Visits an entry and all that it contains, in the order of the file. */
typedef struct {
    uint64_t offset;
    unsigned tag;
    size_t depth; /* 0 for the first */
    bool has_children;
    bool has_code;

    Entries *entries;
    Cursor rest; /* has failed if the walk ended at damage */
} Walk;

Walk walk_from(Entries *entries, uint64_t offset);
bool walk_next(Walk *walk);

/* Leaves out what the current entry contains. */
void walk_skip_children(Walk *walk);
