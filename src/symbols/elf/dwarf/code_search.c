#include "symbols/elf/dwarf/code_search.h"

#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "base/text.h"
#include "symbols/elf/dwarf/entry.h"
#include "symbols/elf/dwarf/index.h"
#include "symbols/elf/dwarf/line_table.h"
#include "symbols/elf/dwarf/names.h"

typedef struct {
    const char *file;
    unsigned line;
    unsigned nearest;
    VECTOR(Address) starts;
} LineSearch;

static bool path_ends_in(const char *path, const char *end)
{
    size_t length = strlen(path), wanted = strlen(end);
    return wanted <= length && text_equal(path + length - wanted, end) &&
           (wanted == length || *end == '/' || path[length - wanted - 1] == '/');
}

static void consider_row(void *context, LineTable *table, const LineRow *row)
{
    LineSearch *search = context;
    if (row->line < search->line || (search->nearest && row->line > search->nearest))
        return;
    const char *path = line_table_path(table, row->file);
    if (!path || !path_ends_in(path, search->file))
        return;
    search->nearest = row->line;
    if (row->line == search->line)
        *VECTOR_ADD(&search->starts) = row->address;
}

static Unit *next_unit(DwarfIndex *index, uint64_t *offset)
{
    DwarfFile *file = dwarf_index_file(index);
    for (uint64_t before = UINT64_MAX; before != *offset && progress_step("reading the debugging information", 0, 0);) {
        before = *offset;
        Unit *unit = dwarf_file_next_unit(file, offset);
        if (unit)
            return unit;
    }
    return NULL;
}

/* Rows come in the order of their sequences, so a function's usual path comes before its cold part. */
unsigned dwarf_each_start_of_line(DwarfIndex *index, const char *file, unsigned line, AddressVisitor *visit,
                                  void *context)
{
    LineSearch search = {text_after(file, "./") ? file + 2 : file, .line = line};
    uint64_t offset = 0;
    for (Unit *unit; (unit = next_unit(index, &offset));) {
        LineTable table;
        line_table_init_visiting(&table, unit, consider_row, &search);
        line_table_deinit(&table);
    }
    CLEANUP(index_deinit) Index calls = {0};
    VECTOR_EACH (start, &search.starts) {
        Unit *unit;
        const Invocation *call = dwarf_index_call_at(index, *start, &unit);
        size_t count = calls.count;
        if (index_intern(&calls, call ? entry_key((EntryRef){unit, call->entry}) : *start, count) == count)
            visit(context, *start);
    }
    free(search.starts.items);
    return search.nearest;
}

static Address entry_of_call(EntryRef call)
{
    Address entry, start = entry_start(call);
    return start && unit_address(call.unit, entry_value(call, DW_AT_entry_pc), &entry) ? entry : start;
}

static bool has_name(Names *names, Index *verdicts, EntryRef origin, const char *name)
{
    size_t verdict = index_find(verdicts, entry_key(origin));
    if (verdict != NOT_INDEXED)
        return verdict;
    const char *own = entry_name(origin), *symbol = own && strstr(name, own) ? names_find(names, origin) : NULL;
    return index_intern(verdicts, entry_key(origin), symbol && symbol_names_function(symbol, name));
}

void dwarf_each_inlined_call(DwarfIndex *index, const char *name, AddressVisitor *visit, void *context)
{
    CLEANUP(names_deinit) Names names = {0};
    CLEANUP(index_deinit) Index verdicts = {0};
    uint64_t offset = 0;
    for (Unit *skeleton; (skeleton = next_unit(index, &offset));) {
        Unit *unit = dwarf_index_whole_unit(index, skeleton, &(DwarfGap){0});
        for (Walk walk = unit ? walk_from(&unit->entries, unit->root_offset) : (Walk){0}; unit && walk_next(&walk);) {
            EntryRef call = {unit, walk.offset};
            if (walk.tag == DW_TAG_inlined_subroutine &&
                has_name(&names, &verdicts, entry_target(call, DW_AT_abstract_origin), name) && entry_of_call(call))
                visit(context, entry_of_call(call));
        }
    }
}
