#include "symbols/elf/dwarf/split.h"

#include <dwarf.h>
#include <stdlib.h>

#include "base/text.h"

enum { MAX_COLUMNS = 16 };

typedef struct SplitFile {
    ElfFile elf;
    DwarfFile dwarf;
} SplitFile;

typedef struct SplitUnit {
    uint64_t id;
    SplitFile *file;
    UnitPlace place;
} SplitUnit;

typedef VECTOR(SplitUnit) SplitUnits;

static SplitFile *split_file_open(const char *path)
{
    ElfFile elf;
    if (!elf_file_open(&elf, path))
        return NULL;
    SplitFile *file = NEW(SplitFile);
    file->elf = elf;
    dwarf_file_init(&file->dwarf, &file->elf, ".dwo");
    return file;
}

static void split_file_close(SplitFile *file)
{
    dwarf_file_deinit(&file->dwarf);
    elf_file_close(&file->elf);
    free(file);
}

void split_files_deinit(SplitFiles *files)
{
    VECTOR_EACH (file, &files->files)
        split_file_close(*file);
    free(files->files.items);
    free(files->units.items);
    index_deinit(&files->units_by_id);
    index_deinit(&files->entries_by_id);
}

static UnitPlace read_row(Cursor columns, Cursor *row, uint64_t version)
{
    UnitPlace place = {0};
    while (cursor_left(&columns) > 0) {
        uint64_t column = cursor_unsigned(&columns, 4), offset = cursor_unsigned(row, 4);
        if (column == DW_SECT_INFO)
            place.info = offset;
        else if (column == DW_SECT_ABBREV)
            place.abbreviations = offset;
        else if (column == DW_SECT_STR_OFFSETS)
            place.strings = offset;
        else if (column == DW_SECT_RNGLISTS && version == 5)
            place.ranges = offset;
        else if (column == DW_SECT_LOCLISTS)
            place.locations = offset;
    }
    return place;
}

/* A package's index is a hash table from IDs to the rows of a table, which has a column for each section. */
static void list_package(SplitFile *file, Cursor index, SplitUnits *units)
{
    uint64_t version = cursor_unsigned(&index, 4), column_count = cursor_unsigned(&index, 4);
    cursor_take(&index, 4); /* the number of rows */
    uint64_t slots = cursor_unsigned(&index, 4);
    Cursor ids = cursor_take(&index, 8 * slots), numbers = cursor_take(&index, 4 * slots),
           columns = cursor_take(&index, 4 * column_count);
    if (index.failed || (version != 2 && version != 5) || column_count > MAX_COLUMNS)
        return;
    while (cursor_left(&ids) > 0) {
        uint64_t id = cursor_unsigned(&ids, 8), number = cursor_unsigned(&numbers, 4);
        Cursor row = index;
        cursor_take(&row, (number - 1) * 4 * column_count);
        UnitPlace place = read_row(columns, &row, version);
        if (number > 0 && !row.failed)
            *VECTOR_ADD(units) = (SplitUnit){id, file, place};
    }
}

static SplitUnits list_units(SplitFile *file)
{
    SplitUnits units = {0};
    CLEANUP(section_deinit) Section index;
    section_init(&index, &file->elf, ".debug_cu_index");
    list_package(file, section_from(&index, 0), &units);
    for (uint64_t next = 0; index.size == 0 && next < file->dwarf.sections[DEBUG_INFO].size;) {
        UnitPlace place = {.info = next};
        const Unit *unit = dwarf_file_next_unit(&file->dwarf, &next);
        if (unit && unit->split_id)
            *VECTOR_ADD(&units) = (SplitUnit){unit->split_id, file, place};
    }
    return units;
}

/* Keeps the file, and all its units, if one of them has the ID. */
static bool try_file(SplitFiles *files, const char *path, uint64_t id)
{
    SplitFile *file = split_file_open(path);
    if (!file)
        return false;
    SplitUnits units = list_units(file);
    bool found = false;
    VECTOR_EACH (unit, &units)
        found |= unit->id == id;
    for (size_t i = 0; found && i < units.count; i++) {
        index_intern(&files->units_by_id, units.items[i].id, files->units.count);
        *VECTOR_ADD(&files->units) = units.items[i];
    }
    free(units.items);
    if (found)
        *VECTOR_ADD(&files->files) = file;
    else
        split_file_close(file);
    return found;
}

static bool try_usual_places(SplitFiles *files, Unit *skeleton, const TextList *own_files)
{
    const char *name = unit_string(skeleton, skeleton->root.fields[FIELD_SPLIT_NAME]),
               *folder = unit_string(skeleton, skeleton->root.fields[FIELD_FOLDER]);
    CLEANUP(text_list_deinit) TextList paths = {0};
    if (name)
        *VECTOR_ADD(&paths) = name[0] == '/' || !folder ? copy_text(name) : format_text("%s/%s", folder, name);
    VECTOR_EACH (own, own_files) {
        int length = (int)(path_basename(*own) - *own);
        *VECTOR_ADD(&paths) = format_text("%s.dwp", *own);
        if (name) {
            *VECTOR_ADD(&paths) = format_text("%.*s%s", length, *own, name);
            text_list_add_once(&paths, format_text("%.*s%s", length, *own, path_basename(name)));
        }
    }
    VECTOR_EACH (path, &paths)
        if (try_file(files, *path, skeleton->split_id))
            return true;
    return false;
}

/* There may be more files than can be mapped at once, so they are closed again. */
static void survey(SplitFiles *files, const InventoryEntries *entries)
{
    files->surveyed = true;
    for (size_t i = 0; i < entries->count; i++) {
        SplitFile *file = entries->items[i].is_split ? split_file_open(entries->items[i].path) : NULL;
        if (!file)
            continue;
        SplitUnits units = list_units(file);
        VECTOR_EACH (unit, &units)
            index_intern(&files->entries_by_id, unit->id, i);
        free(units.items);
        split_file_close(file);
    }
}

static bool try_inventory(SplitFiles *files, uint64_t id)
{
    const InventoryEntries *entries = inventory_entries(files->inventory);
    if (!files->surveyed)
        survey(files, entries);
    size_t place = index_find(&files->entries_by_id, id);
    return place != NOT_INDEXED && try_file(files, entries->items[place].path, id);
}

Unit *split_files_find(SplitFiles *files, Unit *skeleton, const TextList *own_files)
{
    uint64_t id = skeleton->split_id;
    if (index_find(&files->units_by_id, id) == NOT_INDEXED && !try_usual_places(files, skeleton, own_files) &&
        !try_inventory(files, id))
        return NULL;
    const SplitUnit *found = &files->units.items[index_find(&files->units_by_id, id)];
    Unit *unit = unit_create(&found->file->dwarf, found->place, skeleton);
    if (unit && unit->split_id == id)
        return unit;
    unit_destroy(unit);
    return NULL;
}
