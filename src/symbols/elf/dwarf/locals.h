/* What a function declares, as seen from one of its instructions. */
#pragma once

#include "symbols/elf/dwarf/directory.h"

typedef struct {
    Named named; /* a variable, an argument, a type or an enumerator */
    const char *name;
    bool is_argument;
    bool is_hidden; /* by one of the same name in an inner block */
} Local;

typedef VECTOR(Local) LocalList;

/* `call` is a function or an inlined call. The innermost block comes first, and each is in the order of the source. */
LocalList locals_at(EntryRef call, Address address);
