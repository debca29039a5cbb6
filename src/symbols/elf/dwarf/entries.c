#include "symbols/elf/dwarf/entries.h"

#include <dwarf.h>
#include <stdlib.h>

/* Far more than any compiler writes. Attributes can take no room, so the size of a unit does not bound the work. */
enum { MAX_ATTRIBUTES = 256 };

typedef struct Specification {
    uint64_t constant;
    uint16_t form;
    uint16_t attribute;
    uint8_t field;
    int16_t size;
} Specification;

typedef struct Abbreviation {
    uint64_t code;
    size_t first; /* of its specifications */
    unsigned count;
    unsigned tag;
    int size;
    bool has_children;
    bool has_code;
} Abbreviation;

void entries_deinit(Entries *entries)
{
    free(entries->abbreviations.items);
    free(entries->specifications.items);
    index_deinit(&entries->displaced);
}

static Field field_of(uint64_t attribute)
{
    static const uint8_t standard[] = {
        [DW_AT_name] = FIELD_NAME,
        [DW_AT_linkage_name] = FIELD_LINKAGE_NAME,
        [DW_AT_abstract_origin] = FIELD_ORIGIN,
        [DW_AT_specification] = FIELD_ORIGIN,
        [DW_AT_artificial] = FIELD_ARTIFICIAL,
        [DW_AT_low_pc] = FIELD_LOW_PC,
        [DW_AT_high_pc] = FIELD_HIGH_PC,
        [DW_AT_ranges] = FIELD_RANGES,
        [DW_AT_call_file] = FIELD_CALL_FILE,
        [DW_AT_call_line] = FIELD_CALL_LINE,
        [DW_AT_language] = FIELD_LANGUAGE,
        [DW_AT_comp_dir] = FIELD_FOLDER,
        [DW_AT_stmt_list] = FIELD_LINES,
        [DW_AT_dwo_name] = FIELD_SPLIT_NAME,
        [DW_AT_addr_base] = FIELD_ADDRESSES_BASE,
        [DW_AT_str_offsets_base] = FIELD_STRINGS_BASE,
        [DW_AT_rnglists_base] = FIELD_RANGES_BASE,
    };
    static const uint16_t extensions[][2] = {
        {DW_AT_MIPS_linkage_name, FIELD_LINKAGE_NAME},
        {DW_AT_GNU_dwo_name, FIELD_SPLIT_NAME},
        {DW_AT_GNU_dwo_id, FIELD_SPLIT_ID},
        {DW_AT_GNU_addr_base, FIELD_ADDRESSES_BASE},
        {DW_AT_GNU_ranges_base, FIELD_RANGES_BASE},
    };
    if (attribute < COUNT_OF(standard))
        return standard[attribute];
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (extensions[i][0] == attribute)
            return extensions[i][1];
    return FIELD_OTHER;
}

static void read_specifications(Entries *entries, Abbreviation *abbreviation)
{
    Cursor *cursor = &entries->unread_abbreviations;
    for (;;) {
        uint64_t attribute = cursor_uleb128(cursor), form = cursor_uleb128(cursor);
        if (form > UINT16_MAX || abbreviation->count == MAX_ATTRIBUTES)
            cursor_fail(cursor);
        if (cursor->failed || (attribute == 0 && form == 0))
            return;
        Specification added = {.constant = form == DW_FORM_implicit_const ? (uint64_t)cursor_sleb128(cursor) : 0,
                               .form = (uint16_t)form,
                               .attribute = (uint16_t)min_u64(attribute, UINT16_MAX),
                               .field = field_of(attribute),
                               .size = (int16_t)form_size(form, entries->encoding)};
        *VECTOR_ADD(&entries->specifications) = added;
        abbreviation->count++;
        abbreviation->has_code |= added.field == FIELD_LOW_PC || added.field == FIELD_RANGES;
        bool varies = abbreviation->size == VARIABLE_SIZE || added.size == VARIABLE_SIZE;
        abbreviation->size = varies ? VARIABLE_SIZE : abbreviation->size + added.size;
    }
}

/* NULL at the end of the table. */
static const Abbreviation *read_abbreviation(Entries *entries)
{
    Cursor *cursor = &entries->unread_abbreviations;
    Abbreviation read = {.code = cursor_uleb128(cursor), .first = entries->specifications.count};
    read.tag = (unsigned)cursor_uleb128(cursor);
    read.has_children = cursor_byte(cursor) != 0;
    if (read.code == 0 || read.tag == 0)
        cursor_fail(cursor);
    read_specifications(entries, &read);
    if (cursor->failed)
        return NULL;
    if (read.code != entries->abbreviations.count + 1)
        index_intern(&entries->displaced, read.code, entries->abbreviations.count);
    Abbreviation *added = VECTOR_ADD(&entries->abbreviations);
    *added = read;
    return added;
}

static NOINLINE const Abbreviation *search_abbreviation(Entries *entries, uint64_t code)
{
    size_t place = index_find(&entries->displaced, code);
    if (place != NOT_INDEXED)
        return &entries->abbreviations.items[place];
    const Abbreviation *read;
    while ((read = read_abbreviation(entries)) && read->code != code)
        continue;
    return read;
}

/* It holds until the next call. */
ALWAYS_INLINE const Abbreviation *find_abbreviation(Entries *entries, uint64_t code)
{
    bool in_place = code - 1 < entries->abbreviations.count && entries->abbreviations.items[code - 1].code == code;
    return likely(in_place) ? &entries->abbreviations.items[code - 1] : search_abbreviation(entries, code);
}

static Cursor bytes_from(const Entries *entries, uint64_t offset)
{
    Cursor cursor = entries->bytes;
    cursor_take(&cursor, offset);
    return cursor;
}

unsigned entries_read(Entries *entries, uint64_t offset, Attributes *attributes)
{
    Cursor cursor = bytes_from(entries, offset);
    const Abbreviation *abbreviation = find_abbreviation(entries, cursor_uleb128(&cursor));
    *attributes = (Attributes){0};
    if (!abbreviation)
        return 0;
    for (size_t i = 0; i < abbreviation->count; i++) {
        const Specification *specification = &entries->specifications.items[abbreviation->first + i];
        if (specification->field == FIELD_OTHER && specification->size != VARIABLE_SIZE) {
            cursor_take(&cursor, (uint64_t)specification->size);
            continue;
        }
        Value value = form_read(&cursor, specification->form, entries->encoding);
        value.number += specification->constant;
        attributes->fields[specification->field] = value;
    }
    return cursor.failed ? 0 : abbreviation->tag;
}

unsigned entries_tag(Entries *entries, uint64_t offset)
{
    Cursor cursor = bytes_from(entries, offset);
    const Abbreviation *abbreviation = find_abbreviation(entries, cursor_uleb128(&cursor));
    return abbreviation ? abbreviation->tag : 0;
}

Value entries_value(Entries *entries, uint64_t offset, unsigned attribute)
{
    Cursor cursor = bytes_from(entries, offset);
    const Abbreviation *abbreviation = find_abbreviation(entries, cursor_uleb128(&cursor));
    if (!abbreviation || abbreviation->count == 0)
        return (Value){0};
    const Specification *first = &entries->specifications.items[abbreviation->first], *wanted = first;
    while (wanted->attribute != attribute)
        if (++wanted == first + abbreviation->count)
            return (Value){0};
    for (const Specification *before = first; before < wanted; before++)
        if (before->size == VARIABLE_SIZE)
            form_read(&cursor, before->form, entries->encoding);
        else
            cursor_take(&cursor, (uint64_t)before->size);
    Value value = form_read(&cursor, wanted->form, entries->encoding);
    value.number += wanted->constant;
    return cursor.failed ? (Value){0} : value;
}

ALWAYS_INLINE void skip_attributes(const Entries *entries, const Abbreviation *abbreviation, Cursor *cursor)
{
    if (abbreviation->size != VARIABLE_SIZE) {
        cursor_take(cursor, (uint64_t)abbreviation->size);
        return;
    }
    uint64_t pending = 0;
    for (size_t i = 0; i < abbreviation->count; i++) {
        const Specification *specification = &entries->specifications.items[abbreviation->first + i];
        if (specification->size == VARIABLE_SIZE) {
            cursor_take(cursor, pending);
            form_read(cursor, specification->form, entries->encoding);
            pending = 0;
        } else {
            pending += (uint64_t)specification->size;
        }
    }
    cursor_take(cursor, pending);
}

Walk walk_from(Entries *entries, uint64_t offset)
{
    return (Walk){.entries = entries, .rest = bytes_from(entries, offset)};
}

bool walk_next(Walk *walk)
{
    Cursor *rest = &walk->rest;
    size_t depth = walk->depth + walk->has_children;
    for (; depth > 0 && rest->at < rest->end && *rest->at == 0; rest->at++)
        depth--;
    if ((depth == 0 && walk->tag) || rest->at == rest->end)
        return false;
    walk->offset = (uint64_t)(rest->at - walk->entries->bytes.at);
    const Abbreviation *abbreviation = find_abbreviation(walk->entries, cursor_uleb128(rest));
    if (!abbreviation) {
        cursor_fail(rest);
        return false;
    }
    walk->tag = abbreviation->tag;
    walk->depth = depth;
    walk->has_children = abbreviation->has_children;
    walk->has_code = abbreviation->has_code;
    skip_attributes(walk->entries, abbreviation, rest);
    return !rest->failed;
}

void walk_skip_children(Walk *walk)
{
    if (!walk->has_children)
        return;
    walk->has_children = false;
    Value sibling = entries_value(walk->entries, walk->offset, DW_AT_sibling);
    if (sibling.kind == VALUE_UNIT_REFERENCE && sibling.number > (uint64_t)(walk->rest.at - walk->entries->bytes.at)) {
        walk->rest = bytes_from(walk->entries, sibling.number);
        return;
    }
    Walk inner = walk_from(walk->entries, walk->offset);
    while (walk_next(&inner))
        continue;
    walk->rest = inner.rest;
}
