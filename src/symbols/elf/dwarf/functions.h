/* The functions of one unit, by address, and the calls that are inlined into them. A function's calls are read when an
 * address first falls into it. */
#pragma once

#include "symbols/elf/dwarf/unit.h"
#include "symbols/elf/ranges.h"

/* A function, or a call that is inlined into one. */
typedef struct {
    uint64_t entry;
    Value origin;  /* the entry that all inlined copies of the function share */
    uint64_t file; /* the place of the call, in its caller */
    uint64_t line;
    size_t callers; /* how far before it its caller stands; 0 for the function */
    size_t depth;   /* of its entry, below the function's */
} Invocation;

typedef struct {
    Unit *unit;
    VECTOR(struct Function) functions;
    RangeIndex ranges;
    bool damaged; /* something could not be read, so a function may be missing */
} FunctionTable;

void function_table_init(FunctionTable *table, Unit *unit);
void function_table_deinit(FunctionTable *table);

/* The innermost call at the address, or NULL. */
const Invocation *function_table_find(FunctionTable *table, Address address);

static inline const Invocation *call_caller(const Invocation *call)
{
    return call->callers ? call - call->callers : NULL;
}
