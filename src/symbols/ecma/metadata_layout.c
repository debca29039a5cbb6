/* Finds the streams of the metadata, and each table and column in them. */
#include "symbols/ecma/metadata.h"

#include "base/text.h"
#include "symbols/ecma/pe.h"

enum { METADATA_MAGIC = 0x424a5342, PDB_ID_BYTES = 20 };
enum { WIDE_STRINGS = 1, WIDE_GUIDS = 2, WIDE_BLOBS = 4, EXTRA_WORD = 0x40 };

/* What the widths of the columns depend on. A PDB also counts the rows of its assembly. */
typedef struct {
    uint8_t flags;
    uint32_t counts[TABLE_COUNT];
} Sizes;

static bool read_streams(Cursor bytes, Metadata *metadata, Cursor *tables, Cursor *pdb)
{
    const struct {
        const char *name;
        Cursor *stream;
    } known[] = {{"#~", tables},
                 {"#-", tables},
                 {"#Strings", &metadata->strings},
                 {"#US", &metadata->literals},
                 {"#Blob", &metadata->blobs},
                 {"#GUID", &metadata->guids},
                 {"#Pdb", pdb}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        *known[i].stream = cursor_over(bytes.at, 0);

    Cursor header = cursor_from(bytes, 12);            /* after the magic and a version */
    cursor_take(&header, cursor_unsigned(&header, 4)); /* the runtime's version */
    cursor_take(&header, 2);                           /* flags */
    for (uint64_t left = cursor_unsigned(&header, 2); left > 0 && !header.failed; left--) {
        uint64_t offset = cursor_unsigned(&header, 4), size = cursor_unsigned(&header, 4);
        Cursor stream = cursor_slice(bytes, offset, size);
        const char *name = cursor_string(&header);
        cursor_take(&header, (size_t)(bytes.at - header.at) % 4);
        if (stream.failed)
            return false;
        for (size_t i = 0; i < COUNT_OF(known); i++)
            if (text_equal(name, known[i].name))
                *known[i].stream = stream;
    }
    return !header.failed;
}

static void read_counts(Cursor *stream, uint64_t present, Sizes *sizes)
{
    for (TableId table = 0; table < TABLE_COUNT; table++) {
        if (!(present >> table & 1))
            continue;
        sizes->counts[table] = (uint32_t)cursor_unsigned(stream, 4);
        if (sizes->counts[table] > MAX_ROW || schema_column(table, 0) == COLUMN_END)
            cursor_fail(stream);
    }
}

static bool read_pdb_stream(Cursor stream, Metadata *metadata, Sizes *sizes)
{
    metadata->pdb_id = cursor_take(&stream, PDB_ID_BYTES);
    cursor_take(&stream, 4); /* the entry point */
    read_counts(&stream, cursor_unsigned(&stream, 8), sizes);
    return !stream.failed;
}

static bool is_wide(const Sizes *sizes, unsigned kind)
{
    static const uint8_t heap_flags[] = {WIDE_STRINGS, WIDE_GUIDS, WIDE_BLOBS};
    if (kind < TABLE_COUNT)
        return max_u64(sizes->counts[kind], sizes->counts[schema_pointer_table(kind)]) > UINT16_MAX;
    const Coding *coding = schema_coding(kind);
    if (!coding)
        return kind < COLUMN_STRING ? kind == COLUMN_U32 : sizes->flags & heap_flags[kind - COLUMN_STRING];
    for (unsigned tag = 0; tag < coding->count; tag++)
        if (sizes->counts[coding->tables[tag]] >> (16 - coding->tag_bits))
            return true;
    return false;
}

static void lay_out_row(const Sizes *sizes, TableId id, Table *table)
{
    ColumnKind kind;
    for (unsigned column = 0; (kind = schema_column(id, column)) != COLUMN_END; column++) {
        table->row_size += is_wide(sizes, kind) ? 4 : 2;
        table->offsets[column + 1] = table->row_size;
    }
}

static bool read_tables(Cursor stream, Metadata *metadata, Sizes *sizes)
{
    cursor_take(&stream, 6); /* a version */
    sizes->flags = cursor_byte(&stream);
    cursor_take(&stream, 1);
    uint64_t present = cursor_unsigned(&stream, 8), sorted = cursor_unsigned(&stream, 8);
    read_counts(&stream, present, sizes);
    cursor_take(&stream, sizes->flags & EXTRA_WORD ? 4 : 0);
    for (TableId id = 0; id < TABLE_COUNT && !stream.failed; id++) {
        Table *table = &metadata->tables[id];
        if (!(present >> id & 1))
            continue;
        lay_out_row(sizes, id, table);
        table->count = sizes->counts[id];
        table->sorted = sorted >> id & 1;
        table->rows = cursor_take(&stream, (uint64_t)table->count * table->row_size).at;
    }
    return !stream.failed;
}

Error *metadata_read(Cursor bytes, Metadata *metadata)
{
    *metadata = (Metadata){.pdb_id = cursor_over(bytes.at, 0)};
    Cursor magic = bytes, tables, pdb;
    Sizes sizes = {0};
    if (cursor_unsigned(&magic, 4) != METADATA_MAGIC)
        return error_create(0, "its metadata does not start with BSJB");
    if (!read_streams(bytes, metadata, &tables, &pdb))
        return error_create(0, "its metadata is cut short or damaged");
    if ((cursor_left(&pdb) > 0 && !read_pdb_stream(pdb, metadata, &sizes)) || !read_tables(tables, metadata, &sizes))
        return error_create(0, "its metadata tables are damaged");
    return NULL;
}
