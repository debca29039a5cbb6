#include "symbols/elf/dwarf/entry.h"

#include <stdlib.h>

#include "symbols/elf/dwarf/code_ranges.h"

enum { MAX_ORIGINS = 16 };

EntryRef entry_origin(EntryRef entry)
{
    EntryRef origin = entry_target(entry, DW_AT_abstract_origin);
    return origin.unit ? origin : entry_target(entry, DW_AT_specification);
}

EntryRef entry_declaration(EntryRef entry)
{
    EntryRef origin;
    for (size_t i = 0; i < MAX_ORIGINS && (origin = entry_origin(entry)).unit; i++)
        entry = origin;
    return entry;
}

EntryRef entry_with(EntryRef entry, unsigned attribute)
{
    for (size_t i = 0; i < MAX_ORIGINS && entry.unit; i++, entry = entry_origin(entry))
        if (entry_has(entry, attribute))
            return entry;
    return (EntryRef){0};
}

static const char *inherited_text(EntryRef entry, unsigned attribute)
{
    entry = entry_with(entry, attribute);
    return entry.unit ? unit_string(entry.unit, entry_value(entry, attribute)) : NULL;
}

const char *entry_name(EntryRef entry)
{
    return inherited_text(entry, DW_AT_name);
}

const char *entry_symbol(EntryRef entry)
{
    const char *symbol = inherited_text(entry, DW_AT_linkage_name);
    symbol = symbol ? symbol : inherited_text(entry, DW_AT_MIPS_linkage_name);
    return symbol ? symbol : entry_name(entry);
}

bool entry_is_external(EntryRef entry)
{
    return entry_number(entry_with(entry, DW_AT_external), DW_AT_external) != 0;
}

static RangeIndex ranges_of(EntryRef entry)
{
    Attributes attributes;
    RangeIndex ranges = {0};
    if (entry.unit && entries_read(&entry.unit->entries, entry.offset, &attributes))
        add_entry_ranges(&ranges, entry.unit, &attributes, 0);
    return ranges;
}

/* Compilers list the cold part of a function last. */
Address entry_start(EntryRef entry)
{
    RangeIndex ranges = ranges_of(entry);
    Address start = ranges.count > 0 ? ranges.items->start : 0;
    free(ranges.items);
    return start;
}

bool entry_covers(EntryRef entry, Address address)
{
    RangeIndex ranges = ranges_of(entry);
    bool covers = false;
    VECTOR_EACH (range, &ranges)
        covers |= range_holds((Range){range->start, range->end}, address);
    free(ranges.items);
    return covers;
}

Children children_of(EntryRef parent)
{
    Children children = {.entry = parent};
    if (parent.unit)
        children.walk = walk_from(&parent.unit->entries, parent.offset);
    if (parent.unit && !walk_next(&children.walk))
        children.entry.unit = NULL;
    return children;
}

bool children_next(Children *children)
{
    if (children->walk.depth > 0)
        walk_skip_children(&children->walk);
    if (!children->entry.unit || !walk_next(&children->walk))
        return false;
    children->entry.offset = children->walk.offset;
    children->tag = children->walk.tag;
    return true;
}
