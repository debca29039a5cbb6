/* The names of the functions and scopes that DWARF's entries describe. */
#pragma once

#include "symbols/elf/dwarf/unit.h"

/* All zeros is an empty one. */
typedef struct {
    Index entries;
    VECTOR(struct KnownName) known;
    Index units;
    VECTOR(struct Scopes) scopes;
} Names;

void names_deinit(Names *names);

/* Its mangled name if it has one. gcc gives none to C++ functions with internal linkage, which get their namespaces
 * and classes, but no parameters. NULL if it is not known. It lives as long as `names` and the unit's file. */
const char *names_find(Names *names, EntryRef function);

/* The namespace, type or function in which an entry stands, if any. */
EntryRef names_scope(Names *names, EntryRef entry);

/* The name of a namespace, type or variable, after those of its scopes. NULL if it has none. The caller frees it. */
char *names_qualified(Names *names, EntryRef entry);
