#include "symbols/ecma/metadata.h"

#include <string.h>

#include "symbols/ecma/pe.h"

static uint32_t fail(Metadata *metadata)
{
    metadata->failed = true;
    return 0;
}

void metadata_begin(Metadata *metadata)
{
    metadata->failed = false;
    metadata->reads = 0;
}

bool metadata_has(const Metadata *metadata, Token token)
{
    return token_table(token) < TABLE_COUNT && token_row(token) > 0 &&
           token_row(token) <= metadata->tables[token_table(token)].count;
}

uint32_t metadata_number(Metadata *metadata, Token row, unsigned column)
{
    if (metadata->failed || ++metadata->reads > MAX_METADATA_READS || !metadata_has(metadata, row) ||
        schema_column(token_table(row), column) == COLUMN_END)
        return fail(metadata);
    const Table *table = &metadata->tables[token_table(row)];
    unsigned offset = table->offsets[column], size = table->offsets[column + 1] - offset;
    Cursor cell = cursor_over(table->rows + (size_t)(token_row(row) - 1) * table->row_size + offset, size);
    return (uint32_t)cursor_unsigned(&cell, size);
}

Token metadata_decode(Metadata *metadata, ColumnKind kind, uint32_t coded)
{
    const Coding *coding = schema_coding(kind);
    if (!coding)
        return coded > MAX_ROW ? fail(metadata) : token_of((TableId)kind, coded);
    uint32_t tag = coded & ((1U << coding->tag_bits) - 1), row = coded >> coding->tag_bits;
    return tag >= coding->count || row > MAX_ROW ? fail(metadata) : token_of(coding->tables[tag], row);
}

static uint32_t encode(ColumnKind kind, Token token)
{
    const Coding *coding = schema_coding(kind);
    for (unsigned tag = 0; coding && tag < coding->count; tag++)
        if (coding->tables[tag] == token_table(token))
            return token_row(token) << coding->tag_bits | tag;
    return (TableId)kind == token_table(token) ? token_row(token) : 0;
}

Token metadata_token(Metadata *metadata, Token row, unsigned column)
{
    return metadata_decode(metadata, schema_column(token_table(row), column), metadata_number(metadata, row, column));
}

const char *metadata_string(Metadata *metadata, Token row, unsigned column)
{
    uint32_t offset = metadata_number(metadata, row, column);
    Cursor text = cursor_from(metadata->strings, offset);
    if (offset && !memchr(text.at, '\0', min_u64(cursor_left(&text), MAX_METADATA_STRING)))
        offset = fail(metadata);
    return offset ? (const char *)text.at : "";
}

Cursor metadata_blob_at(Metadata *metadata, uint32_t offset)
{
    Cursor heap = cursor_from(metadata->blobs, offset);
    Cursor blob = cursor_take(&heap, offset ? cursor_compressed(&heap) : 0);
    metadata->failed |= blob.failed;
    return blob;
}

Cursor metadata_blob(Metadata *metadata, Token row, unsigned column)
{
    return metadata_blob_at(metadata, metadata_number(metadata, row, column));
}

Guid metadata_guid(Metadata *metadata, Token row, unsigned column)
{
    uint32_t index = metadata_number(metadata, row, column) - 1;
    Cursor heap = cursor_from(metadata->guids, index * sizeof(Guid));
    Guid guid = cursor_guid(&heap);
    metadata->failed |= heap.failed;
    return guid;
}

/* How many rows have less than `value` in a column that ascends. */
static uint32_t rows_below(Metadata *metadata, TableId table, unsigned column, uint32_t value)
{
    uint32_t low = 0, high = metadata->tables[table].count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (metadata_number(metadata, token_of(table, middle + 1), column) < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Token metadata_find(Metadata *metadata, TableId table, unsigned column, Token key, Token previous)
{
    uint32_t wanted = encode(schema_column(table, column), key), row = token_row(previous);
    bool sorted = metadata->tables[table].sorted;
    if (sorted && !previous)
        row = rows_below(metadata, table, column, wanted);
    while (wanted && !metadata->failed && ++row <= metadata->tables[table].count) {
        if (metadata_number(metadata, token_of(table, row), column) == wanted)
            return token_of(table, row);
        if (sorted)
            break;
    }
    return 0;
}

/* The table that lists count their places in: `table` itself, unless it has pointers. */
static TableId listed_in(const Metadata *metadata, TableId table)
{
    TableId pointers = schema_pointer_table(table);
    return metadata->tables[pointers].count ? pointers : table;
}

RowList metadata_list(Metadata *metadata, Token owner, unsigned column)
{
    RowList list = {.next = metadata_number(metadata, owner, column)};
    if (metadata->failed || !list.next)
        return (RowList){0};
    list.table = listed_in(metadata, (TableId)schema_column(token_table(owner), column));
    uint32_t limit = metadata->tables[list.table].count + 1;
    list.end = metadata_has(metadata, owner + 1) ? metadata_number(metadata, owner + 1, column) : limit;
    if (list.next > list.end || list.end > limit)
        list.end = fail(metadata);
    return list;
}

Token metadata_next(Metadata *metadata, RowList *list)
{
    if (metadata->failed || list->next >= list->end)
        return 0;
    Token row = token_of(list->table, list->next++);
    bool is_pointer = schema_pointer_table(list->table + 1) == list->table;
    return is_pointer ? metadata_token(metadata, row, POINTER_TARGET) : row;
}

Token metadata_owner(Metadata *metadata, TableId table, unsigned column, Token member)
{
    if (!metadata_has(metadata, member))
        return fail(metadata);
    TableId listed = listed_in(metadata, token_table(member));
    uint32_t place = token_row(member);
    if (listed != token_table(member)) {
        place = 1;
        while (metadata_token(metadata, token_of(listed, place), POINTER_TARGET) != member && !metadata->failed)
            place++;
    }
    Token owner = token_of(table, rows_below(metadata, table, column, place + 1));
    RowList list = metadata_list(metadata, owner, column);
    return place >= list.next && place < list.end ? owner : fail(metadata);
}

static uint32_t read_compressed(Cursor *cursor, unsigned *bits)
{
    uint32_t value = cursor_byte(cursor);
    *bits = value < 0x80 ? 7 : value < 0xc0 ? 14 : 29;
    if (value >= 0xe0)
        cursor_fail(cursor);
    for (unsigned have = 8; have < *bits; have += 8)
        value = value << 8 | cursor_byte(cursor);
    return cursor->failed ? 0 : value & ((1U << *bits) - 1);
}

uint32_t cursor_compressed(Cursor *cursor)
{
    unsigned bits;
    return read_compressed(cursor, &bits);
}

int32_t cursor_compressed_signed(Cursor *cursor)
{
    unsigned bits;
    uint32_t rotated = read_compressed(cursor, &bits); /* the sign is its lowest bit */
    return (int32_t)(rotated >> 1) - (int32_t)((rotated & 1) << (bits - 1));
}

Guid cursor_guid(Cursor *cursor)
{
    static const uint8_t places[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    Guid guid;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        guid.bytes[places[i]] = cursor_byte(cursor);
    return guid;
}
