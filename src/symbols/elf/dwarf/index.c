#include "symbols/elf/dwarf/index.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/elf/dwarf/code_ranges.h"
#include "symbols/elf/dwarf/line_table.h"
#include "symbols/elf/dwarf/names.h"

typedef struct {
    LineTable lines;
    FunctionTable functions;
    DwarfGap gap;
} IndexedUnit;

struct DwarfIndex {
    DwarfInputs inputs;
    DwarfFile file;
    DwarfFile shared;
    RangeIndex listed_ranges;
    RangeIndex all_ranges; /* read if an address is not listed */
    bool has_all_ranges;
    Index units_by_offset;
    VECTOR(IndexedUnit) units;
    Index halves_by_skeleton;
    VECTOR(Unit *) halves; /* NULL where one is missing */
    Names names;
};

DwarfIndex *dwarf_index_create(DwarfInputs inputs)
{
    DwarfIndex *index = NEW(DwarfIndex);
    index->inputs = inputs;
    dwarf_file_init(&index->file, inputs.file, "");
    if (inputs.shared->elf) {
        dwarf_file_init(&index->shared, inputs.shared, "");
        index->file.shared = &index->shared;
    }
    if (!dwarf_file_entry(&index->file, 0).unit) {
        dwarf_index_destroy(index);
        return NULL;
    }
    add_listed_unit_ranges(&index->listed_ranges, &index->file);
    range_index_sort(&index->listed_ranges);
    return index;
}

void dwarf_index_destroy(DwarfIndex *index)
{
    if (!index)
        return;
    VECTOR_EACH (unit, &index->units) {
        line_table_deinit(&unit->lines);
        function_table_deinit(&unit->functions);
    }
    VECTOR_EACH (half, &index->halves)
        unit_destroy(*half);
    free(index->halves.items);
    index_deinit(&index->halves_by_skeleton);
    free(index->units.items);
    index_deinit(&index->units_by_offset);
    names_deinit(&index->names);
    free(index->listed_ranges.items);
    free(index->all_ranges.items);
    dwarf_file_deinit(&index->file);
    dwarf_file_deinit(&index->shared);
    free(index);
}

static const IndexedRange *find_unit_range(DwarfIndex *index, Address address)
{
    const IndexedRange *listed = range_index_find(&index->listed_ranges, address);
    if (listed || !range_holds(index->file.code, address))
        return listed;
    if (!index->has_all_ranges) {
        add_all_unit_ranges(&index->all_ranges, &index->file);
        range_index_sort(&index->all_ranges);
        index->has_all_ranges = true;
    }
    return range_index_find(&index->all_ranges, address);
}

DwarfFile *dwarf_index_file(DwarfIndex *index)
{
    return &index->file;
}

Unit *dwarf_index_whole_unit(DwarfIndex *index, Unit *unit, DwarfGap *gap)
{
    Value split_name = unit->root.fields[FIELD_SPLIT_NAME];
    if (split_name.kind == VALUE_ABSENT)
        return unit;
    size_t place = index_intern(&index->halves_by_skeleton, (uintptr_t)unit, index->halves.count);
    if (place == index->halves.count)
        *VECTOR_ADD(&index->halves) = split_files_find(index->inputs.split_files, unit, index->inputs.own_files);
    const char *name = unit_string(unit, split_name);
    if (!index->halves.items[place])
        gap->missing_file = name ? name : "a .dwo file";
    return index->halves.items[place];
}

static void index_unit(DwarfIndex *index, IndexedUnit *indexed, Unit *unit)
{
    indexed->gap.damaged = !line_table_init(&indexed->lines, unit);
    Unit *whole = dwarf_index_whole_unit(index, unit, &indexed->gap);
    function_table_init(&indexed->functions, whole ? whole : unit);
}

static IndexedUnit *indexed_unit(DwarfIndex *index, uint64_t offset)
{
    size_t place = index_find(&index->units_by_offset, offset);
    if (place != NOT_INDEXED)
        return &index->units.items[place];
    EntryRef start = dwarf_file_entry(&index->file, offset);
    if (!start.unit || start.offset != 0)
        return NULL;
    index_intern(&index->units_by_offset, offset, index->units.count);
    IndexedUnit *indexed = VECTOR_ADD(&index->units);
    index_unit(index, indexed, start.unit);
    return indexed;
}

/* The symbol table may know better: it has the parameters of C++ functions with internal linkage, that an extern "C"
 * function is in no namespace, and which of an assembler function's names is public. */
static const char *outermost_name(DwarfIndex *index, EntryRef function, Address address)
{
    const char *name = function.unit ? names_find(&index->names, function) : NULL;
    if (name && (is_mangled(name) || unit_is_c(function.unit)))
        return name;
    const char *symbol = symbol_table_find(index->inputs.symbols, address);
    if (!name || !symbol)
        return name ? name : symbol;
    const char *last_part = strrchr(name, ':');
    bool is_assembler = function.unit->root.fields[FIELD_LANGUAGE].number == DW_LANG_Mips_Assembler;
    return is_mangled(symbol) || is_assembler || (last_part && text_equal(last_part + 1, symbol)) ? symbol : name;
}

static const char *inlined_name(DwarfIndex *index, Unit *unit, const Invocation *call)
{
    bool has_origin = call->origin.kind != VALUE_ABSENT;
    return names_find(&index->names, has_origin ? unit_reference(unit, call->origin) : (EntryRef){unit, call->entry});
}

static void add_place(PlaceList *places, const char *name, LineTable *lines, uint64_t file, uint64_t line)
{
    const char *path = line > 0 && line <= UINT32_MAX ? line_table_path(lines, file) : NULL;
    *VECTOR_ADD(places) = (Place){name, path, path ? (unsigned)line : 0};
}

DwarfGap dwarf_index_describe(DwarfIndex *index, Address address, PlaceList *places)
{
    const IndexedRange *range = find_unit_range(index, address);
    IndexedUnit *indexed = range ? indexed_unit(index, range->value) : NULL;
    if (!indexed)
        return (DwarfGap){.damaged = range != NULL};
    Unit *unit = indexed->functions.unit;
    const LineRow *row = line_table_find(&indexed->lines, address);
    uint64_t file = row ? row->file : 0, line = row ? row->line : 0;
    const Invocation *call = function_table_find(&indexed->functions, address);
    for (; call && call_caller(call); call = call_caller(call)) {
        add_place(places, inlined_name(index, unit, call), &indexed->lines, file, line);
        file = call->file;
        line = call->line;
    }
    EntryRef function = call ? (EntryRef){unit, call->entry} : (EntryRef){0};
    add_place(places, outermost_name(index, function, address), &indexed->lines, file, line);
    return (DwarfGap){call ? NULL : indexed->gap.missing_file,
                      indexed->gap.damaged || (!call && indexed->functions.damaged)};
}

const Invocation *dwarf_index_call_at(DwarfIndex *index, Address address, Unit **unit)
{
    const IndexedRange *range = find_unit_range(index, address);
    IndexedUnit *indexed = range ? indexed_unit(index, range->value) : NULL;
    *unit = indexed ? indexed->functions.unit : NULL;
    return indexed ? function_table_find(&indexed->functions, address) : NULL;
}

Address dwarf_index_next_row(DwarfIndex *index, Address address)
{
    const IndexedRange *range = find_unit_range(index, address);
    const IndexedUnit *indexed = range ? indexed_unit(index, range->value) : NULL;
    const LineRow *row = indexed ? line_table_find(&indexed->lines, address) : NULL;
    bool has_next = row && row + 1 < indexed->lines.rows.items + indexed->lines.rows.count;
    return has_next && line_table_find(&indexed->lines, row[1].address) == row + 1 ? row[1].address : 0;
}
