/* The functions and variables of a module's symbol tables, which are read when they are first needed. An address has a
 * name only if it lies within a symbol's size: in a stripped file the nearest symbol before it is some other function.
 */
#pragma once

#include "base/index.h"
#include "symbols/elf/file.h"
#include "symbols/elf/ranges.h"
#include "symbols/function_symbol.h"

/* Set the two files, either of which may be closed, and the rest to zero. Names live as long as it and they do. */
typedef struct {
    const ElfFile *binary;
    const ElfFile *debug;
    ElfFile embedded;
    RangeIndex ranges;
    RangeIndex variables;
    VECTOR(const char *) names;
    Index exported_functions; /* by the hash of a name; filled when it is first needed */
    bool loaded;
    bool complete;
} SymbolTable;

void symbol_table_deinit(SymbolTable *table);

/* Whether it has more than the exported functions. */
bool symbol_table_is_complete(SymbolTable *table);

const char *symbol_table_find(SymbolTable *table, Address address);

/* The function or variable that holds the address, and all of its place. */
const char *symbol_table_find_function(SymbolTable *table, Address address, Range *range);
const char *symbol_table_find_variable(SymbolTable *table, Address address, Range *range);

/* Prefers an exported function to a local one. Fails if that still leaves several, as with versions of one name. */
bool symbol_table_find_name(SymbolTable *table, const char *name, Address *address);

/* The same for variables too, and for C++ names without their parameters. */
bool symbol_table_find_any(SymbolTable *table, const char *name, Address *address);

/* Every function with this name: overloads, static ones, versions, and the copies that a compiler has specialized. */
void symbol_table_each_function(SymbolTable *table, const char *name, FunctionVisitor *visit, void *context);
bool symbol_names_function(const char *symbol, const char *name);

/* A variable in .dynsym, which is what the loader goes by. */
bool symbol_table_find_export(const SymbolTable *table, const char *name, Address *address);
bool symbol_table_exports_function(SymbolTable *table, const char *name);
