#include "symbols/elf/dwarf/location_lists.h"

#include <dwarf.h>

typedef struct {
    Unit *unit;
    Cursor list;
    Address base;
    Range range; /* of the item that has been read */
    bool is_default;
} ListReader;

typedef enum { ITEM_END, ITEM_BASE, ITEM_LOCATION } Item;

static Address read_address(ListReader *reader)
{
    return cursor_unsigned(&reader->list, reader->unit->entries.encoding.address_size);
}

static Item read_old_item(ListReader *reader)
{
    Address start = read_address(reader), end = read_address(reader);
    if (start == (reader->unit->entries.encoding.address_size == 8 ? UINT64_MAX : UINT32_MAX)) {
        reader->base = end;
        return ITEM_BASE;
    }
    reader->range = (Range){reader->base + start, reader->base + end};
    return start || end ? ITEM_LOCATION : ITEM_END;
}

/* The split units of DWARF 4 have the first of these kinds, with lengths of a fixed size. */
static Item read_item(ListReader *reader)
{
    Cursor *list = &reader->list;
    Range *range = &reader->range;
    uint8_t kind = cursor_byte(list);
    reader->is_default = kind == DW_LLE_default_location;
    switch (kind) {
    case DW_LLE_end_of_list:
        return ITEM_END;
    case DW_LLE_base_address:
    case DW_LLE_base_addressx:
        reader->base =
            kind == DW_LLE_base_address ? read_address(reader) : unit_read_indexed_address(reader->unit, list);
        return ITEM_BASE;
    case DW_LLE_startx_endx:
        range->start = unit_read_indexed_address(reader->unit, list);
        range->end = unit_read_indexed_address(reader->unit, list);
        return ITEM_LOCATION;
    case DW_LLE_startx_length:
        range->start = unit_read_indexed_address(reader->unit, list);
        range->end = range->start +
                     (reader->unit->entries.encoding.version < 5 ? cursor_unsigned(list, 4) : cursor_uleb128(list));
        return ITEM_LOCATION;
    case DW_LLE_offset_pair:
        range->start = reader->base + cursor_uleb128(list);
        range->end = reader->base + cursor_uleb128(list);
        return ITEM_LOCATION;
    case DW_LLE_start_end:
    case DW_LLE_start_length:
        range->start = read_address(reader);
        range->end = kind == DW_LLE_start_end ? read_address(reader) : range->start + cursor_uleb128(list);
        return ITEM_LOCATION;
    case DW_LLE_default_location:
        return ITEM_LOCATION;
    default:
        cursor_fail(list);
        return ITEM_END;
    }
}

static Cursor find_list(Unit *unit, Value location)
{
    Section *lists = &unit->file->sections[unit->entries.encoding.version < 5 ? DEBUG_LOC : DEBUG_LOCLISTS];
    return location.kind == VALUE_LIST_INDEX ? unit_indexed_list(unit, lists, unit->locations_base, location.number)
                                             : section_from(lists, unit->locations_start + location.number);
}

Cursor location_code_at(Unit *unit, Value location, Address address)
{
    if (location.kind != VALUE_NUMBER && location.kind != VALUE_LIST_INDEX)
        return location.kind == VALUE_ABSENT ? (Cursor){0} : value_block(location);
    bool is_old = unit->entries.encoding.version < 5;
    ListReader reader = {.unit = unit, .list = find_list(unit, location)};
    unit_address(unit->skeleton, unit->skeleton->root.fields[FIELD_LOW_PC], &reader.base);
    Cursor otherwise = {0};
    for (Item item;
         (item = is_old && unit->skeleton == unit ? read_old_item(&reader) : read_item(&reader)) != ITEM_END;) {
        if (item == ITEM_BASE)
            continue;
        Cursor code =
            cursor_take(&reader.list, is_old ? cursor_unsigned(&reader.list, 2) : cursor_uleb128(&reader.list));
        if (reader.is_default)
            otherwise = code;
        else if (range_holds(reader.range, address))
            return code;
    }
    return reader.list.failed ? reader.list : otherwise;
}
