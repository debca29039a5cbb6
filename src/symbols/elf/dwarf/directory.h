/* Finds what units define outside functions, by name. One pass reads the names, and steps over functions' bodies. What
 * many units repeat is kept once. */
#pragma once

#include "symbols/elf/dwarf/entry.h"
#include "symbols/elf/dwarf/index.h"
#include "symbols/elf/dwarf/names.h"

typedef enum {
    NAME_VARIABLE = 1,
    NAME_FUNCTION = 2,
    NAME_ENUMERATOR = 4,
    NAME_TAG = 8, /* a struct, class, union or enum that is defined */
    NAME_TYPEDEF = 16,
    NAME_ANY_VALUE = NAME_VARIABLE | NAME_FUNCTION | NAME_ENUMERATOR,
    NAME_ANY_TYPE = NAME_TAG | NAME_TYPEDEF,
} NameKind;

typedef struct {
    NameKind kind;
    EntryRef entry;
    uint64_t enumeration; /* of an enumerator: the offset of its type */
} Named;

typedef VECTOR(Named) NamedList;

/* All zeros is an empty one. */
typedef struct {
    VECTOR(struct Listing) listings;
    Index first_by_name;
    Index seen;
    Index units;
    uint64_t next_unit;
    DwarfGap gap; /* why names may be missing */
} Directory;

void directory_deinit(Directory *directory);

/* Adds the units that it imports too. A unit is added once. */
void directory_add_unit(Directory *directory, Unit *unit);

/* Returns false if it is cancelled; the next call goes on from there. */
bool directory_add_module(Directory *directory, DwarfIndex *index);

/* Appends what has this qualified name, and is of one of the kinds. Two types, enumerators or constants of one kind are
 * both given only if they differ. */
void directory_find(const Directory *directory, Names *names, const char *name, unsigned kinds, NamedList *found);

/* What an entry with this tag is; 0 if it has no name that could be asked for. */
NameKind name_kind_of(unsigned tag);
