#include "symbols/elf/dwarf/unit.h"

#include <dwarf.h>
#include <stdlib.h>

#include "base/writer.h"

typedef struct UnitSlot {
    uint64_t offset;
    Unit *unit;
    bool tried;
} UnitSlot;

void dwarf_file_init(DwarfFile *file, const ElfFile *elf, const char *suffix)
{
    static const char *const names[DEBUG_SECTION_COUNT] = {"info",     "abbrev",   "str",     "str_offsets", "line",
                                                           "line_str", "addr",     "aranges", "ranges",      "rnglists",
                                                           "loc",      "loclists", "types"};
    *file = (DwarfFile){.code = elf_file_code(elf)};
    if (!elf_file_is_little_endian(elf))
        return;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        char name[32];
        Writer writer = WRITER_OVER(name);
        writer_format(&writer, ".debug_%s%s", names[i], suffix);
        section_init(&file->sections[i], elf, name);
    }
}

void dwarf_file_deinit(DwarfFile *file)
{
    VECTOR_EACH (slot, &file->units)
        unit_destroy(slot->unit);
    free(file->units.items);
    VECTOR_EACH (unit, &file->type_units)
        unit_destroy(*unit);
    free(file->type_units.items);
    index_deinit(&file->type_units_by_signature);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        section_deinit(&file->sections[i]);
}

/* Returns the offset of the abbreviations. */
static uint64_t read_header(Unit *unit, Cursor *header, bool is_type)
{
    Encoding *encoding = &unit->entries.encoding;
    uint64_t version = cursor_unsigned(header, 2), abbreviations;
    encoding->version = (uint8_t)version;
    if (version < 5) {
        abbreviations = cursor_unsigned(header, encoding->offset_size);
        encoding->address_size = cursor_byte(header);
    } else {
        uint8_t type = cursor_byte(header);
        encoding->address_size = cursor_byte(header);
        abbreviations = cursor_unsigned(header, encoding->offset_size);
        if (type == DW_UT_skeleton || type == DW_UT_split_compile)
            unit->split_id = cursor_unsigned(header, 8);
        is_type = type == DW_UT_type || type == DW_UT_split_type;
    }
    if (is_type) {
        unit->signature = cursor_unsigned(header, 8);
        unit->type_offset = cursor_unsigned(header, encoding->offset_size);
    }
    if (version < 2 || version > 5 || (encoding->address_size != 4 && encoding->address_size != 8))
        cursor_fail(header);
    return abbreviations;
}

/* A split unit does not say where its tables start: they follow the headers of its parts. */
static void find_bases(Unit *unit, UnitPlace place)
{
    Encoding encoding = unit->entries.encoding;
    uint64_t length_size = encoding.offset_size == 8 ? 12 : 4;
    unit->locations_start = place.locations;
    if (unit->skeleton == unit) {
        unit->locations_base = entries_value(&unit->entries, unit->root_offset, DW_AT_loclists_base).number;
        unit->strings_base = unit->root.fields[FIELD_STRINGS_BASE].number;
        unit->ranges_base = encoding.version < 5 ? 0 : unit->root.fields[FIELD_RANGES_BASE].number;
    } else if (encoding.version < 5) {
        unit->strings_base = place.strings;
        unit->ranges_base = unit->skeleton->root.fields[FIELD_RANGES_BASE].number;
    } else {
        unit->strings_base = place.strings + length_size + 4;
        unit->ranges_base = place.ranges + length_size + 8;
        unit->locations_base = place.locations + length_size + 8;
    }
}

Unit *unit_create(DwarfFile *file, UnitPlace place, Unit *skeleton)
{
    Unit *unit = NEW(Unit);
    unit->file = file;
    unit->skeleton = skeleton ? skeleton : unit;
    Entries *entries = &unit->entries;
    uint64_t end = place.info;
    Section *section = &file->sections[place.in_types ? DEBUG_TYPES : DEBUG_INFO];
    Cursor header = read_contribution(section, &end, &entries->encoding.offset_size);
    uint64_t abbreviations = place.abbreviations + read_header(unit, &header, place.in_types);
    if (!header.failed) {
        entries->bytes = section_slice(section, place.info, end - place.info);
        entries->unread_abbreviations = section_from(&file->sections[DEBUG_ABBREV], abbreviations);
        unit->root_offset = (uint64_t)(header.at - entries->bytes.at);
    }
    if (header.failed || !entries_read(entries, unit->root_offset, &unit->root)) {
        unit_destroy(unit);
        return NULL;
    }
    if (entries->encoding.version < 5)
        unit->split_id = unit->root.fields[FIELD_SPLIT_ID].number;
    find_bases(unit, place);
    return unit;
}

void unit_destroy(Unit *unit)
{
    if (unit)
        entries_deinit(&unit->entries);
    free(unit);
}

static UnitSlot *slot_holding(DwarfFile *file, uint64_t offset)
{
    Section *info = &file->sections[DEBUG_INFO];
    if (offset >= info->size)
        return NULL;
    for (uint8_t offset_size; file->listed <= offset; read_contribution(info, &file->listed, &offset_size))
        VECTOR_ADD(&file->units)->offset = file->listed;
    size_t low = 0, high = file->units.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(file->units.items[middle].offset <= offset ? &low : &high) = middle;
    }
    return &file->units.items[low];
}

EntryRef dwarf_file_entry(DwarfFile *file, uint64_t offset)
{
    UnitSlot *slot = slot_holding(file, offset);
    if (!slot)
        return (EntryRef){0};
    if (!slot->tried)
        slot->unit = unit_create(file, (UnitPlace){.info = slot->offset}, NULL);
    slot->tried = true;
    return (EntryRef){slot->unit, offset - slot->offset};
}

Unit *dwarf_file_next_unit(DwarfFile *file, uint64_t *offset)
{
    Unit *unit = dwarf_file_entry(file, *offset).unit;
    uint8_t offset_size;
    read_contribution(&file->sections[DEBUG_INFO], offset, &offset_size);
    return unit;
}

static void list_type_units(DwarfFile *file, DebugSection section)
{
    uint8_t offset_size;
    for (uint64_t at = 0; at < file->sections[section].size;
         read_contribution(&file->sections[section], &at, &offset_size)) {
        Unit *unit = unit_create(file, (UnitPlace){.info = at, .in_types = section == DEBUG_TYPES}, NULL);
        size_t place = file->type_units.count;
        if (unit && unit->type_offset && index_intern(&file->type_units_by_signature, unit->signature, place) == place)
            *VECTOR_ADD(&file->type_units) = unit;
        else
            unit_destroy(unit);
    }
}

void dwarf_file_list_type_units(DwarfFile *file)
{
    if (file->has_type_units)
        return;
    file->has_type_units = true;
    list_type_units(file, DEBUG_INFO);
    list_type_units(file, DEBUG_TYPES);
}

static EntryRef signed_type(DwarfFile *file, uint64_t signature)
{
    dwarf_file_list_type_units(file);
    size_t place = index_find(&file->type_units_by_signature, signature);
    Unit *unit = place == NOT_INDEXED ? NULL : file->type_units.items[place];
    return (EntryRef){unit, unit ? unit->type_offset : 0};
}

static bool read_item(Section *section, uint64_t base, uint64_t index, unsigned size, uint64_t *item)
{
    Cursor cursor = section_slice(section, base + index * size, size);
    *item = cursor_unsigned(&cursor, size);
    return !cursor.failed;
}

const char *unit_string(Unit *unit, Value value)
{
    Section *sections = unit->file->sections;
    uint64_t offset;
    switch (value.kind) {
    case VALUE_TEXT:
        return (const char *)(uintptr_t)value.number;
    case VALUE_STRING:
        return section_string(&sections[DEBUG_STR], value.number);
    case VALUE_LINE_STRING:
        return section_string(&sections[DEBUG_LINE_STR], value.number);
    case VALUE_SHARED_STRING:
        return unit->file->shared ? section_string(&unit->file->shared->sections[DEBUG_STR], value.number) : NULL;
    case VALUE_STRING_INDEX:
        return read_item(&sections[DEBUG_STR_OFFSETS], unit->strings_base, value.number,
                         unit->entries.encoding.offset_size, &offset)
                   ? section_string(&sections[DEBUG_STR], offset)
                   : NULL;
    default:
        return NULL;
    }
}

bool unit_address(Unit *unit, Value value, Address *address)
{
    Unit *skeleton = unit->skeleton;
    if (value.kind == VALUE_ADDRESS_INDEX)
        return read_item(&skeleton->file->sections[DEBUG_ADDR], skeleton->root.fields[FIELD_ADDRESSES_BASE].number,
                         value.number, unit->entries.encoding.address_size, address);
    *address = value.number;
    return value.kind == VALUE_ADDRESS;
}

EntryRef unit_reference(Unit *unit, Value value)
{
    if (value.kind == VALUE_UNIT_REFERENCE)
        return (EntryRef){unit, value.number};
    if (value.kind == VALUE_FILE_REFERENCE && unit->skeleton == unit)
        return dwarf_file_entry(unit->file, value.number);
    if (value.kind == VALUE_SIGNATURE && unit->skeleton == unit)
        return signed_type(unit->file, value.number);
    if (value.kind == VALUE_SHARED_REFERENCE && unit->file->shared)
        return dwarf_file_entry(unit->file->shared, value.number);
    return (EntryRef){0};
}

Address unit_read_indexed_address(Unit *unit, Cursor *cursor)
{
    Address address;
    if (!unit_address(unit, (Value){.kind = VALUE_ADDRESS_INDEX, .number = cursor_uleb128(cursor)}, &address))
        cursor_fail(cursor);
    return address;
}

Cursor unit_indexed_list(const Unit *unit, Section *lists, uint64_t base, uint64_t index)
{
    uint64_t offset;
    return read_item(lists, base, index, unit->entries.encoding.offset_size, &offset)
               ? section_from(lists, base + offset)
               : (Cursor){.failed = true};
}

bool unit_is_c(const Unit *unit)
{
    uint64_t language = unit->root.fields[FIELD_LANGUAGE].number;
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11;
}
