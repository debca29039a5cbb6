/* The line table of one unit. Its sequences are kept apart, so that those of discarded code, which start at address 0
 * and can reach into real code, name no lines. */
#pragma once

#include "symbols/elf/dwarf/unit.h"
#include "symbols/elf/ranges.h"

typedef struct {
    Address address;
    uint32_t file;
    uint32_t line; /* 0: the code belongs to no line */
} LineRow;

typedef struct {
    Unit *unit;
    VECTOR(const char *) folders;
    VECTOR(struct SourceFile) files;
    VECTOR(LineRow) rows;
    RangeIndex sequences;
} LineTable;

/* Returns false if it is damaged; what came before the damage can still be used. */
bool line_table_init(LineTable *table, Unit *unit);

/* The same, and it visits each row that begins a statement, even one that shares its address with a later row. */
typedef void StatementVisitor(void *context, LineTable *table, const LineRow *row);
bool line_table_init_visiting(LineTable *table, Unit *unit, StatementVisitor *visit, void *context);

void line_table_deinit(LineTable *table);

/* NULL if no row covers the address. */
const LineRow *line_table_find(const LineTable *table, Address address);

/* The path of a file by its number, or NULL. It lives as long as the table. */
const char *line_table_path(LineTable *table, uint64_t number);
