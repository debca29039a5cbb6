/* The tables and heaps of ECMA-335 metadata, in an assembly or a Portable PDB. It borrows their bytes.
 *
 * As with a Cursor, a bad read yields zero or an empty value and sets `failed`, so a question is checked once, at its
 * end. A question also fails after MAX_METADATA_READS reads, which ends every walk over damaged tables. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "symbols/ecma/schema.h"

enum { MAX_METADATA_READS = 1 << 24, MAX_METADATA_STRING = 4 * KIB, MAX_ROW = 0xffffff };

/* A table in the top byte, and a row, counted from 1. Every function here gives 0 for "none". */
typedef uint32_t Token;

/* In the order in which its hex digits are printed. */
typedef struct {
    uint8_t bytes[16];
} Guid;

typedef struct {
    const uint8_t *rows;
    uint32_t count;
    bool sorted;
    uint8_t row_size;
    uint8_t offsets[MAX_COLUMNS + 1];
} Table;

typedef struct {
    Table tables[TABLE_COUNT];
    Cursor strings;
    Cursor literals; /* the strings that IL loads */
    Cursor blobs;
    Cursor guids;
    Cursor pdb_id; /* empty in an assembly */
    uint32_t reads;
    bool failed;
} Metadata;

/* A run of rows that another row owns, such as the methods of a type. */
typedef struct {
    TableId table;
    uint32_t next;
    uint32_t end;
} RowList;

static inline Token token_of(TableId table, uint32_t row)
{
    return row ? (uint32_t)table << 24 | row : 0;
}

static inline TableId token_table(Token token)
{
    return token >> 24;
}

static inline uint32_t token_row(Token token)
{
    return token & MAX_ROW;
}

MUST_USE Error *metadata_read(Cursor bytes, Metadata *metadata);

/* Starts a question: clears `failed` and the count of reads. */
void metadata_begin(Metadata *metadata);

bool metadata_has(const Metadata *metadata, Token token);

/* One cell, by what its column holds. */
uint32_t metadata_number(Metadata *metadata, Token row, unsigned column);
Token metadata_token(Metadata *metadata, Token row, unsigned column);
const char *metadata_string(Metadata *metadata, Token row, unsigned column);
Cursor metadata_blob(Metadata *metadata, Token row, unsigned column);
Guid metadata_guid(Metadata *metadata, Token row, unsigned column);

Cursor metadata_blob_at(Metadata *metadata, uint32_t offset);
Token metadata_decode(Metadata *metadata, ColumnKind kind, uint32_t coded);

/* The first row after `previous` whose `column`, the one that `table` is sorted by, refers to `key`. */
Token metadata_find(Metadata *metadata, TableId table, unsigned column, Token key, Token previous);

RowList metadata_list(Metadata *metadata, Token owner, unsigned column);
Token metadata_next(Metadata *metadata, RowList *list);

/* The row of `table` whose list in `column` holds `member`. */
Token metadata_owner(Metadata *metadata, TableId table, unsigned column, Token member);

/* The integers of one, two or four bytes that blobs are made of. */
uint32_t cursor_compressed(Cursor *cursor);
int32_t cursor_compressed_signed(Cursor *cursor);

Guid cursor_guid(Cursor *cursor);
