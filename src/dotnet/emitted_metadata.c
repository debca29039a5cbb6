#include "dotnet/emitted_metadata.h"

#include <assert.h>

enum { RUNTIME_TABLES = 45, SCHEMA_VERSION = 2, MAX_BYTES = 64 * MIB, MAX_SEGMENTS = 4096 };
enum { MODULE_WORDS = 48, ASSEMBLY_WORDS = 12, IMPORTER_STORE_OFFSET = 16 };

/* The runtime's debuggers read these three from outside too, so their layouts stay. */
typedef struct {
    Address bytes;
    Address next;
    uint32_t capacity;
    uint32_t size;
} Segment;

typedef struct {
    Address vtable;
    Segment first;
    uint64_t unused[5];
} Pool;

typedef struct {
    Address vtable;
    uint32_t reserved;
    uint8_t version[4];
    uint64_t masks[2];
    uint32_t counts[RUNTIME_TABLES + 1];
    uint32_t table_count;
    struct {
        Address columns;
        uint8_t column_count;
        uint8_t key;
        uint8_t row_size;
    } shapes[RUNTIME_TABLES];
    uint64_t hashes[RUNTIME_TABLES + 8];
    struct {
        Pool pool;
        uint32_t unused;
    } tables[RUNTIME_TABLES];
    Address orders[RUNTIME_TABLES];
    Pool strings;
    uint64_t string_hash[7];
    Pool blobs;
    uint64_t blob_hash[6];
    Pool literals;
    uint64_t literal_hash[6];
    Pool guids;
} Store;
static_assert(offsetof(Store, tables) == 1368 && offsetof(Store, guids) == 5696, "as in CMiniMdRW");

static bool read_store(Runtime *runtime, Address importer, Store *store)
{
    Address at = importer ? runtime_number(runtime, importer + IMPORTER_STORE_OFFSET, sizeof at) : 0;
    return at && runtime_number(runtime, at + offsetof(Store, table_count), sizeof(uint32_t)) == RUNTIME_TABLES &&
           runtime_read(runtime, at, store, sizeof *store) == sizeof *store && store->version[0] == SCHEMA_VERSION &&
           store->counts[TABLE_MODULE] == 1 && store->blobs.vtable && store->blobs.vtable == store->literals.vtable;
}

static bool find_in_assembly(Runtime *runtime, Address assembly, Store *store)
{
    Address words[ASSEMBLY_WORDS];
    size_t count = assembly ? runtime_read(runtime, assembly, words, sizeof words) / sizeof *words : 0;
    for (size_t i = 1; i < count; i++)
        if (read_store(runtime, words[i], store))
            return true;
    return false;
}

/* The module points to its PEAssembly, and that to the importer. From .NET 9 on the DAC tells neither. */
static bool find_store(Runtime *runtime, const SosModule *module, Store *store)
{
    if (module->file != module->address)
        return find_in_assembly(runtime, module->file, store);
    Address words[MODULE_WORDS];
    size_t count = runtime_read(runtime, module->address, words, sizeof words) / sizeof *words;
    for (size_t i = 1; i < count; i++)
        if (find_in_assembly(runtime, words[i], store))
            return true;
    return false;
}

/* Joins its segments. With a NULL `out` it only measures them. Stops at what cannot be read. */
static size_t copy_pool(Runtime *runtime, const Pool *pool, uint8_t *out, size_t most)
{
    Segment segment = pool->first;
    size_t size = 0;
    for (size_t i = 0; i < MAX_SEGMENTS && segment.size <= min_u64(segment.capacity, most - size); i++) {
        if (out && runtime_read(runtime, segment.bytes, out + size, segment.size) != segment.size)
            break;
        size += segment.size;
        if (!segment.next || runtime_read(runtime, segment.next, &segment, sizeof segment) != sizeof segment)
            break;
    }
    return size;
}

/* The widths of columns follow rules of their own here. */
static bool lay_out(Runtime *runtime, const Store *store, TableId id, Table *table)
{
    struct {
        uint8_t kind;
        uint8_t offset;
        uint8_t size;
    } columns[MAX_COLUMNS];
    size_t count = 0;
    while (schema_column(id, (unsigned)count) != COLUMN_END)
        count++;
    if (count == 0 || count != store->shapes[id].column_count ||
        runtime_read(runtime, store->shapes[id].columns, columns, count * sizeof *columns) != count * sizeof *columns)
        return false;
    table->row_size = store->shapes[id].row_size;
    for (size_t i = 0; i < count; i++) {
        unsigned end = i + 1 < count ? columns[i + 1].offset : columns[i].offset + columns[i].size;
        if (end <= table->offsets[i] || end - table->offsets[i] > sizeof(uint32_t) || end > table->row_size)
            return false;
        table->offsets[i + 1] = (uint8_t)end;
    }
    return true;
}

static Table table_over(Runtime *runtime, const Store *store, TableId id, Cursor rows)
{
    Table table = {.rows = rows.at};
    if (store->counts[id] == 0 || !lay_out(runtime, store, id, &table))
        return (Table){0};
    table.count = (uint32_t)min_u64(min_u64(store->counts[id], MAX_ROW), cursor_left(&rows) / table.row_size);
    return table;
}

bool emitted_metadata_read(Runtime *runtime, const SosModule *module, Metadata *metadata, void **bytes)
{
    Store store;
    if (!find_store(runtime, module, &store))
        return false;
    enum { HEAPS = 4 };
    const Pool *pools[HEAPS + RUNTIME_TABLES] = {&store.strings, &store.literals, &store.blobs, &store.guids};
    Cursor parts[COUNT_OF(pools)];
    size_t size = 0, used = 0;
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        pools[i] = i < HEAPS ? pools[i] : &store.tables[i - HEAPS].pool;
        size += copy_pool(runtime, pools[i], NULL, MAX_BYTES - size);
    }
    uint8_t *copy = *bytes = allocate(size + 1, 1);
    for (size_t i = 0; i < COUNT_OF(pools); used += cursor_left(&parts[i++]))
        parts[i] = cursor_over(copy + used, copy_pool(runtime, pools[i], copy + used, size - used));
    *metadata = (Metadata){.strings = parts[0],
                           .literals = parts[1],
                           .blobs = parts[2],
                           .guids = parts[3],
                           .pdb_id = cursor_over(copy, 0)};
    for (size_t id = 0; id < RUNTIME_TABLES; id++)
        metadata->tables[id] = table_over(runtime, &store, (TableId)id, parts[HEAPS + id]);
    return metadata->tables[TABLE_MODULE].count == 1;
}
