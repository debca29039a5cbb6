/* The functions of an ELF symbol table. An address has a name only if it lies within a symbol's size: in a stripped
 * file the nearest symbol before it is some other function. */
#pragma once

#include "symbols/elf/file.h"
#include "symbols/elf/ranges.h"

typedef struct {
    RangeIndex ranges;
    VECTOR(const char *) names; /* they live as long as their files */
    bool complete;              /* from .symtab, not just the exported functions */
} SymbolTable;

/* Uses the best table of the two files, either of which may be closed. */
void symbol_table_init(SymbolTable *table, const ElfFile *binary, const ElfFile *debug);
void symbol_table_deinit(SymbolTable *table);

const char *symbol_table_find(const SymbolTable *table, Address address);
