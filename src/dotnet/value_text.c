#include "dotnet/value_text.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/writer.h"
#include "dotnet/collections.h"
#include "dotnet/loader.h"
#include "symbols/ecma/members.h"

enum { MAX_SUMMARY = 400, MAX_QUOTED = 80, MAX_VALUE_DEPTH = 3, MAX_SHOWN_FIELDS = 6 };

static void write_place(Writer *out, Runtime *runtime, Place place, unsigned depth);

static bool is_readable(Runtime *runtime, Place place)
{
    uint8_t bytes[sizeof(uint64_t)];
    size_t size = max_u64(element_size(place.element), 1);
    return place.is_in_register || (place.address && runtime_read(runtime, place.address, bytes, size) == size);
}

/* With the fewest digits that give the same number back. */
static char *real_text(uint64_t bits, bool is_single)
{
    union {
        uint64_t bits;
        float single;
        double whole;
    } number = {bits};
    double value = is_single ? (double)number.single : number.whole;
    char text[32];
    for (int digits = is_single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((is_single ? (double)strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    return copy_text(text);
}

char *place_raw_text(Runtime *runtime, Place place)
{
    if (!is_readable(runtime, place))
        return NULL;
    int64_t number = place_number(runtime, place);
    if (place.element == ELEMENT_R4 || place.element == ELEMENT_R8)
        return real_text((uint64_t)number, place.element == ELEMENT_R4);
    if (place.element <= ELEMENT_U8)
        return place.element == ELEMENT_U8 ? format_text("%lu", number) : format_text("%ld", number);
    return format_text("%016lx", place.element == ELEMENT_VALUE_TYPE ? place.address : (Address)number);
}

/* Writes the members that make up the value, or nothing if they do not. */
static bool write_members(Writer *out, Metadata *metadata, Token type, uint64_t value, bool as_flags)
{
    size_t start = out->length;
    RowList fields = metadata_list(metadata, type, TYPE_DEF_FIELDS);
    uint64_t left = value;
    for (Token field; (field = metadata_next(metadata, &fields));) {
        Token constant = metadata_find(metadata, TABLE_CONSTANT, CONSTANT_PARENT, field, 0);
        if (!constant)
            continue;
        Cursor blob = metadata_blob(metadata, constant, CONSTANT_VALUE);
        uint64_t member = cursor_unsigned(&blob, (unsigned)min_u64(cursor_left(&blob), sizeof member));
        if (as_flags ? !member || (member & ~left) : member != value)
            continue;
        writer_format(out, "%s%s", out->length > start ? " | " : "", metadata_string(metadata, field, FIELD_NAME));
        if (!(left &= ~member) && !metadata->failed)
            return true;
    }
    writer_truncate(out, start);
    return false;
}

static bool is_enum(Runtime *runtime, const ManagedType *type)
{
    ManagedType *parent = type ? type_at(runtime, type->data.parent) : NULL;
    return parent && text_equal(type_name(runtime, parent), "System.Enum");
}

static bool write_enum(Writer *out, Runtime *runtime, Place place)
{
    Metadata *metadata =
        is_enum(runtime, place.type) ? loader_metadata(runtime, loader_module(runtime, place.type->data.module)) : NULL;
    if (!metadata)
        return false;
    Token type = place.type->data.token;
    uint64_t value = place_bits(runtime, place);
    return write_members(out, metadata, type, value, false) ||
           (find_attribute(metadata, type, "System", "FlagsAttribute") &&
            write_members(out, metadata, type, value, true));
}

static void write_primitive(Writer *out, Runtime *runtime, Place place)
{
    uint16_t unit = (uint16_t)place_number(runtime, place);
    AUTO_FREE char *text = place.element == ELEMENT_CHAR ? utf16_to_text(&unit, 1) : place_raw_text(runtime, place);
    if (place.element == ELEMENT_BOOLEAN)
        writer_text(out, unit ? "true" : "false");
    else if (place.element == ELEMENT_CHAR)
        writer_format(out, "'%s'", unit ? text : "\\0");
    else if (text && !write_enum(out, runtime, place))
        writer_text(out, text);
}

/* A primitive or enum that is boxed, or an item of an array, is a value type whose one field is the number. */
static bool write_wrapped(Writer *out, Runtime *runtime, Instance value)
{
    bool is_named = is_enum(runtime, value.type);
    const ManagedField *field = type_field(runtime, value.type, is_named ? "value__" : "m_value");
    if (!field || field->element >= ELEMENT_STRING || (!is_named && field->type != value.type->address))
        return false;
    write_primitive(out, runtime, (Place){value.fields, field->element, .type = value.type});
    return true;
}

static void write_value(Writer *out, Runtime *runtime, Instance value, unsigned depth)
{
    if (write_wrapped(out, runtime, value))
        return;
    const ManagedFields *fields = type_fields(runtime, value.type);
    size_t shown = 0;
    writer_char(out, '{');
    VECTOR_EACH (field, fields) {
        if (field->is_static || field->is_thread_static)
            continue;
        writer_text(out, shown ? ", " : "");
        if (shown++ == MAX_SHOWN_FIELDS || depth == MAX_VALUE_DEPTH) {
            writer_text(out, "...");
            break;
        }
        writer_format(out, "%s = ", field->name ? field->name : "?");
        write_place(out, runtime, field_place(runtime, value, field, 0), depth + 1);
    }
    writer_char(out, '}');
}

static void write_instance(Writer *out, Runtime *runtime, Instance instance, unsigned depth)
{
    AUTO_FREE char *text = string_text(runtime, instance, MAX_QUOTED);
    if (text) {
        writer_format(out, "\"%s\"%s", text, object_length(runtime, instance) > MAX_QUOTED ? "..." : "");
    } else if (!instance.object || type_is_a(runtime, instance.type, "System.ValueType")) {
        write_value(out, runtime, instance, depth);
    } else {
        Collection collection = collection_at(runtime, instance);
        writer_text(out, type_name(runtime, instance.type));
        if (instance.type->data.component_size)
            writer_format(out, " (Length = %u)", object_length(runtime, instance));
        else if (collection.kind)
            writer_format(out, " (Count = %lu)", collection.count);
    }
}

static void write_place(Writer *out, Runtime *runtime, Place place, unsigned depth)
{
    bool is_reference = element_is_reference(place.element);
    Instance instance = place_instance(runtime, place);
    if (!is_readable(runtime, place))
        writer_char(out, '?');
    else if (!is_reference && place.element != ELEMENT_VALUE_TYPE)
        write_primitive(out, runtime, place);
    else if (instance.type)
        write_instance(out, runtime, instance, depth);
    else
        writer_text(out, !is_reference ? "{...}" : place_number(runtime, place) ? "(no object)" : "null");
}

static char *finish(const Writer *writer)
{
    return format_text("%s%s", writer->data, writer->overflowed ? "..." : "");
}

char *place_text(Runtime *runtime, Place place)
{
    char text[MAX_SUMMARY];
    Writer writer = WRITER_OVER(text);
    write_place(&writer, runtime, place, 0);
    return is_readable(runtime, place) ? finish(&writer) : NULL;
}

char *instance_text(Runtime *runtime, Instance instance)
{
    char text[MAX_SUMMARY];
    Writer writer = WRITER_OVER(text);
    if (instance.type)
        write_instance(&writer, runtime, instance, 0);
    return instance.type ? finish(&writer) : NULL;
}
