#include "symbols/elf/dwarf/code_ranges.h"

#include <dwarf.h>

typedef struct {
    RangeIndex *index;
    Unit *unit;
    uint64_t value;
    Cursor list;
    Address base;
} ListReader;

static void add(ListReader *reader, Address start, Address end)
{
    if (range_holds(reader->unit->skeleton->file->code, start))
        range_index_add(reader->index, start, end, reader->value);
}

static Address read_address(ListReader *reader)
{
    return cursor_unsigned(&reader->list, reader->unit->entries.encoding.address_size);
}

static Address read_indexed_address(ListReader *reader)
{
    return unit_read_indexed_address(reader->unit, &reader->list);
}

/* Both return whether the list goes on. */
static bool read_old_item(ListReader *reader)
{
    Address start = read_address(reader), end = read_address(reader);
    if (start == (reader->unit->entries.encoding.address_size == 8 ? UINT64_MAX : UINT32_MAX))
        reader->base = end;
    else
        add(reader, reader->base + start, reader->base + end);
    return start != 0 || end != 0;
}

static bool read_item(ListReader *reader)
{
    Address start;
    switch (cursor_byte(&reader->list)) {
    case DW_RLE_end_of_list:
        return false;
    case DW_RLE_base_address:
        reader->base = read_address(reader);
        return true;
    case DW_RLE_base_addressx:
        reader->base = read_indexed_address(reader);
        return true;
    case DW_RLE_offset_pair:
        start = reader->base + cursor_uleb128(&reader->list);
        add(reader, start, reader->base + cursor_uleb128(&reader->list));
        return true;
    case DW_RLE_start_end:
        start = read_address(reader);
        add(reader, start, read_address(reader));
        return true;
    case DW_RLE_startx_endx:
        start = read_indexed_address(reader);
        add(reader, start, read_indexed_address(reader));
        return true;
    case DW_RLE_start_length:
        start = read_address(reader);
        add(reader, start, start + cursor_uleb128(&reader->list));
        return true;
    case DW_RLE_startx_length:
        start = read_indexed_address(reader);
        add(reader, start, start + cursor_uleb128(&reader->list));
        return true;
    default:
        cursor_fail(&reader->list);
        return false;
    }
}

static Cursor find_list(Unit *unit, Value ranges)
{
    Encoding encoding = unit->entries.encoding;
    Section *lists = &unit->file->sections[DEBUG_RNGLISTS];
    if (encoding.version < 5)
        return section_from(&unit->skeleton->file->sections[DEBUG_RANGES], unit->ranges_base + ranges.number);
    return ranges.kind == VALUE_LIST_INDEX ? unit_indexed_list(unit, lists, unit->ranges_base, ranges.number)
                                           : section_from(lists, ranges.number);
}

static bool add_list(ListReader *reader, Value ranges)
{
    Unit *unit = reader->unit;
    reader->list = find_list(unit, ranges);
    unit_address(unit->skeleton, unit->skeleton->root.fields[FIELD_LOW_PC], &reader->base);
    while (unit->entries.encoding.version < 5 ? read_old_item(reader) : read_item(reader))
        continue;
    return !reader->list.failed;
}

static bool add_span(ListReader *reader, Value low, Value high)
{
    Address start, end;
    if (high.kind == VALUE_ABSENT)
        return true;
    if (!unit_address(reader->unit, low, &start))
        return false;
    if (high.kind == VALUE_NUMBER)
        end = start + high.number;
    else if (!unit_address(reader->unit, high, &end))
        return false;
    add(reader, start, end);
    return true;
}

bool add_entry_ranges(RangeIndex *index, Unit *unit, const Attributes *attributes, uint64_t value)
{
    const Value *fields = attributes->fields;
    ListReader reader = {.index = index, .unit = unit, .value = value};
    size_t before = index->count;
    bool whole = fields[FIELD_RANGES].kind != VALUE_ABSENT
                     ? add_list(&reader, fields[FIELD_RANGES])
                     : add_span(&reader, fields[FIELD_LOW_PC], fields[FIELD_HIGH_PC]);
    if (!whole)
        index->count = before;
    return whole;
}

static void add_listed_set(RangeIndex *index, Range code, Cursor set, unsigned offset_size)
{
    uint64_t version = cursor_unsigned(&set, 2), unit = cursor_unsigned(&set, offset_size);
    unsigned size = cursor_byte(&set), segment_size = cursor_byte(&set), header_size = offset_size == 8 ? 24 : 12;
    if (version != 2 || segment_size != 0 || (size != 4 && size != 8))
        return;
    cursor_take(&set, align_up(header_size, 2UL * size) - header_size);
    while (cursor_left(&set) >= 2UL * size) {
        Address start = cursor_unsigned(&set, size), length = cursor_unsigned(&set, size);
        if (range_holds(code, start))
            range_index_add(index, start, start + length, unit);
    }
}

void add_listed_unit_ranges(RangeIndex *index, DwarfFile *file)
{
    Section *section = &file->sections[DEBUG_ARANGES];
    for (uint64_t offset = 0; offset < section->size;) {
        uint8_t offset_size;
        Cursor set = read_contribution(section, &offset, &offset_size);
        add_listed_set(index, file->code, set, offset_size);
    }
}

void add_all_unit_ranges(RangeIndex *index, DwarfFile *file)
{
    for (uint64_t next = 0; next < file->sections[DEBUG_INFO].size;) {
        uint64_t offset = next;
        Unit *unit = dwarf_file_next_unit(file, &next);
        if (unit)
            add_entry_ranges(index, unit, &unit->root, offset);
    }
}
