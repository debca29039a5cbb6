#include "stacks/frame_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

typedef struct {
    int32_t code;
    int32_t entry;
} Row;

/* Version 1, with four bytes for each number, and rows that count from the header. */
typedef struct {
    uint8_t form[4];
    int32_t unused_section;
    uint32_t count;
} Header;

static int compare_rows(const void *left, const void *right)
{
    const Row *a = left, *b = right;
    return (a->code > b->code) - (a->code < b->code);
}

CfiTable cfi_table_with_index(const uint8_t *section, Range place)
{
    size_t size = place.end - place.start;
    CfiTable table = {section, size, place.start, place.end};
    VECTOR(Row) rows = {0};
    for (Address next = place.start, entry; (entry = next);) {
        Range code = cfi_next_entry(&table, &next);
        if (code.start < code.end)
            *VECTOR_ADD(&rows) = (Row){(int32_t)(code.start - table.header), (int32_t)(entry - table.header)};
    }
    Header header = {{1, 0x1b, 0x03, 0x3b}, 0, (uint32_t)rows.count};
    table.size += sizeof header + rows.count * sizeof(Row);
    uint8_t *data = allocate(table.size, 1), *end = mempcpy(mempcpy(data, section, size), &header, sizeof header);
    if (rows.count > 0) {
        qsort(rows.items, rows.count, sizeof(Row), compare_rows);
        memcpy(end, rows.items, rows.count * sizeof(Row));
    }
    free(rows.items);
    table.data = data;
    return table;
}
