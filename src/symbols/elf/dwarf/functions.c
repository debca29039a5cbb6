#include "symbols/elf/dwarf/functions.h"

#include <dwarf.h>
#include <stdlib.h>

#include "symbols/elf/dwarf/code_ranges.h"

typedef struct Function {
    uint64_t entry;
    VECTOR(Invocation) calls; /* itself first, and each call after its caller; empty until they are read */
    RangeIndex ranges;        /* of the inlined calls, in that order */
    bool damaged;
} Function;

static bool add_function(FunctionTable *table, uint64_t entry)
{
    Attributes attributes;
    size_t before = table->ranges.count;
    if (!entries_read(&table->unit->entries, entry, &attributes) ||
        !add_entry_ranges(&table->ranges, table->unit, &attributes, table->functions.count))
        return false;
    if (table->ranges.count > before)
        VECTOR_ADD(&table->functions)->entry = entry;
    return true;
}

void function_table_init(FunctionTable *table, Unit *unit)
{
    *table = (FunctionTable){.unit = unit};
    Walk walk = walk_from(&unit->entries, unit->root_offset);
    while (walk_next(&walk))
        if (walk.tag == DW_TAG_subprogram && walk.has_code && !add_function(table, walk.offset))
            table->damaged = true;
    table->damaged |= walk.rest.failed;
    range_index_sort(&table->ranges);
}

void function_table_deinit(FunctionTable *table)
{
    VECTOR_EACH (function, &table->functions) {
        free(function->calls.items);
        free(function->ranges.items);
    }
    free(table->functions.items);
    free(table->ranges.items);
}

static bool add_call(Function *function, Unit *unit, const Walk *walk, size_t caller)
{
    Attributes attributes;
    size_t place = function->calls.count;
    bool whole = entries_read(&unit->entries, walk->offset, &attributes) &&
                 add_entry_ranges(&function->ranges, unit, &attributes, place);
    *VECTOR_ADD(&function->calls) = (Invocation){.entry = walk->offset,
                                                 .origin = attributes.fields[FIELD_ORIGIN],
                                                 .file = attributes.fields[FIELD_CALL_FILE].number,
                                                 .line = attributes.fields[FIELD_CALL_LINE].number,
                                                 .callers = place - caller,
                                                 .depth = walk->depth};
    return whole;
}

static bool read_calls(Function *function, Unit *unit)
{
    VECTOR_ADD(&function->calls)->entry = function->entry;
    size_t current = 0, nested_depth = SIZE_MAX; /* of a function within this one, whose calls are its own */
    Walk walk = walk_from(&unit->entries, function->entry);
    while (walk_next(&walk)) {
        if (walk.depth == 0 || walk.depth > nested_depth)
            continue;
        nested_depth = walk.tag == DW_TAG_subprogram ? walk.depth : SIZE_MAX;
        while (function->calls.items[current].depth >= walk.depth)
            current -= function->calls.items[current].callers;
        if (walk.tag != DW_TAG_inlined_subroutine)
            continue;
        if (!add_call(function, unit, &walk, current))
            return false;
        current = function->calls.count - 1;
    }
    return !walk.rest.failed;
}

const Invocation *function_table_find(FunctionTable *table, Address address)
{
    const IndexedRange *found = range_index_find(&table->ranges, address);
    if (!found)
        return NULL;
    Function *function = &table->functions.items[found->value];
    if (function->calls.count == 0 && !read_calls(function, table->unit))
        table->damaged = function->damaged = true;
    if (function->damaged)
        return NULL;
    for (size_t i = function->ranges.count; i-- > 0;) {
        const IndexedRange *range = &function->ranges.items[i];
        if (address - range->start < range->end - range->start)
            return &function->calls.items[range->value];
    }
    return function->calls.items;
}
