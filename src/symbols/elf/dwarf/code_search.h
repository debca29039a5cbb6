/* Finds the code for a place in the source. Each search reads all of a module's units. */
#pragma once

#include "base/compiler.h"

typedef struct DwarfIndex DwarfIndex;

typedef void AddressVisitor(void *context, Address address);

/* Visits the first address of the line in each function and inlined call that has it. `file` is a path, or its last
 * parts. Returns the first line from this one on that has code, or 0. */
unsigned dwarf_each_start_of_line(DwarfIndex *index, const char *file, unsigned line, AddressVisitor *visit,
                                  void *context);

/* Visits the entry of each inlined call of the functions with this name. */
void dwarf_each_inlined_call(DwarfIndex *index, const char *name, AddressVisitor *visit, void *context);
