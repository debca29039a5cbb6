#include "values/scalars.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "symbols/demangle.h"
#include "values/objects.h"

static void write_digits(Writer *writer, Bits number, unsigned base)
{
    if (number >= base)
        write_digits(writer, number / base, base);
    writer_char(writer, "0123456789abcdef"[number % base]);
}

static void write_integer(Writer *writer, Bits bits, bool is_signed)
{
    bool is_negative = is_signed && (__int128)bits < 0;
    writer_text(writer, is_negative ? "-" : "");
    write_digits(writer, is_negative ? -bits : bits, 10);
}

static Bits cut(Bits bits, uint64_t width)
{
    return width >= 8 * sizeof bits ? bits : bits & (((Bits)1 << width) - 1);
}

static void write_hex(Writer *writer, Bits bits)
{
    writer_text(writer, "0x");
    write_digits(writer, bits, 16);
}

static void write_escaped(Writer *writer, uint8_t byte, char quote)
{
    static const char meanings[] = "\a\b\f\n\r\t\v\\", letters[] = "abfnrtv\\";
    const char *meaning = byte ? strchr(meanings, byte) : NULL;
    if (meaning || byte == (uint8_t)quote)
        writer_format(writer, "\\%c", meaning ? letters[meaning - meanings] : quote);
    else if (byte < ' ' || byte > '~')
        writer_format(writer, "\\%u%u%u", byte >> 6U, byte >> 3U & 7U, byte & 7U);
    else
        writer_char(writer, (char)byte);
}

/* The length of the UTF-8 character that starts there, if a terminal may be given it; otherwise 0. */
static size_t printable_length(const uint8_t *bytes, size_t size)
{
    size_t length = *bytes >= 0xf0 ? 4 : *bytes >= 0xe0 ? 3 : *bytes >= 0xc0 ? 2 : 0;
    char character[5] = {0}, escaped[32];
    if (length == 0 || length > size)
        return 0;
    Writer writer = WRITER_OVER(escaped);
    escape_terminal(&writer, memcpy(character, bytes, length));
    return strcmp(character, escaped) == 0 ? length : 0;
}

static void write_quoted(Writer *writer, const uint8_t *bytes, size_t size)
{
    writer_char(writer, '"');
    for (size_t at = 0, length; at < size; at += max_u64(length, 1)) {
        if ((length = printable_length(bytes + at, size - at)))
            writer_bytes(writer, (const char *)bytes + at, length);
        else
            write_escaped(writer, bytes[at], '"');
    }
    writer_char(writer, '"');
}

Lack write_characters(Evaluator *evaluator, Writer *writer, Datum array, bool padded)
{
    uint8_t bytes[MAX_SHOWN_CHARACTERS];
    uint64_t count = type_stripped(array.type)->count, size = min_u64(count, sizeof bytes);
    Lack lack = datum_read(evaluator, array, bytes, size);
    if (lack)
        return lack;
    while (padded && size > 0 && bytes[size - 1] == '\0')
        size--;
    write_quoted(writer, bytes, size);
    if (count > sizeof bytes)
        writer_format(writer, "... (%lu bytes)", count);
    return LACK_NONE;
}

void write_string_at(Evaluator *evaluator, Writer *writer, Address address)
{
    uint8_t bytes[MAX_SHOWN_CHARACTERS + 1];
    size_t size = scene_read(&evaluator->subject->scene, address, bytes, sizeof bytes),
           length = strnlen((char *)bytes, size);
    if (size > 0)
        write_quoted(writer, bytes, min_u64(length, MAX_SHOWN_CHARACTERS));
    if (length > MAX_SHOWN_CHARACTERS)
        writer_text(writer, "...");
    else if (length == size)
        writer_format(writer, "<%s>", datum_lack_text(evaluator, datum_at(NULL, address + size), LACK_MEMORY));
}

void write_float(Writer *writer, long double number, uint64_t size)
{
    enum { USUAL_DIGITS = 6, ENOUGH_DIGITS = 21 };
    char text[48];
    for (int digits = USUAL_DIGITS; digits <= ENOUGH_DIGITS; digits++) {
        snprintf(text, sizeof text, "%.*Lg", digits, number);
        if (number == (size == sizeof(float)    ? strtof(text, NULL)
                       : size == sizeof(double) ? strtod(text, NULL)
                                                : strtold(text, NULL)))
            break;
    }
    writer_text(writer, text);
}

static Lack write_floats(Evaluator *evaluator, Writer *writer, Datum datum, Type *type)
{
    Type *part = type->kind == TYPE_COMPLEX ? type->target : type;
    long double real, imaginary = 0;
    Lack lack = datum_read_float(evaluator, datum_part(datum, 0, part), &real);
    if (lack || (part != type && (lack = datum_read_float(evaluator, datum_part(datum, part->size, part), &imaginary))))
        return lack;
    write_float(writer, real, part->size);
    if (part != type) {
        writer_text(writer, " + ");
        write_float(writer, imaginary, part->size);
        writer_char(writer, 'i');
    }
    return LACK_NONE;
}

/* A value that has no name is shown as flags if it is made of enumerators, and those are all single bits. */
static void write_enum(Writer *writer, Type *type, Bits bits)
{
    uint64_t value = (uint64_t)cut(bits, 8 * type->size), named = 0;
    bool are_flags = true;
    VECTOR_EACH (member, type_members(type)) {
        if (member->name && cut(member->offset, 8 * type->size) == value) {
            writer_text(writer, member->name);
            return;
        }
        are_flags &= member->name && (member->offset == 0 || is_power_of_two(member->offset));
        named |= member->offset;
    }
    if (!are_flags || value == 0 || (value & ~named)) {
        write_integer(writer, bits, type->is_signed);
        return;
    }
    writer_char(writer, '(');
    VECTOR_EACH (member, type_members(type))
        if (value & member->offset)
            writer_format(writer, "%s%s", member->name, (value &= ~member->offset) ? " | " : ")");
}

static void write_symbol(Evaluator *evaluator, Writer *writer, Address address)
{
    const Scene *scene = &evaluator->subject->scene;
    int module = modules_at(&scene->modules, address);
    if (module == NO_MODULE)
        return;
    Address offset = address - scene->modules.records.items[module].bias;
    Range range;
    const char *symbol = image_function_range(evaluator_image(evaluator, module), offset, &range);
    if (!symbol && !(symbol = image_variable_at(evaluator_image(evaluator, module), offset, &range)))
        return;
    AUTO_FREE char *name = demangle(symbol);
    writer_format(writer, " <%s", name);
    if (offset > range.start)
        writer_format(writer, "+0x%lx", offset - range.start);
    writer_char(writer, '>');
}

static void write_pointer(Evaluator *evaluator, Writer *writer, Type *target, Address address)
{
    const char *class = NULL;
    write_hex(writer, address);
    write_symbol(evaluator, writer, address);
    object_whole(evaluator, datum_at(target, address), &class);
    if (class)
        writer_format(writer, " (a %s)", class);
    if (address && type_stripped(target)->kind == TYPE_CHARACTER) {
        writer_char(writer, ' ');
        write_string_at(evaluator, writer, address);
    }
}

Lack write_scalar(Evaluator *evaluator, Writer *writer, Datum datum, bool in_hex)
{
    Type *type = type_resolved(datum.type);
    if (type->kind == TYPE_FLOAT || type->kind == TYPE_COMPLEX)
        return write_floats(evaluator, writer, datum, type);
    Bits bits = datum.address;
    Lack lack = type->kind == TYPE_FUNCTION ? datum.lack : datum_read_bits(evaluator, datum, &bits);
    if (lack)
        return lack;
    if (in_hex || type->kind == TYPE_OPAQUE)
        write_hex(writer, cut(bits, datum.bit_size ? datum.bit_size : 8 * type->size));
    else if (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE || type->kind == TYPE_FUNCTION)
        write_pointer(evaluator, writer, type->kind == TYPE_FUNCTION ? type : type->target, (Address)bits);
    else if (type->kind == TYPE_ENUM)
        write_enum(writer, type, bits);
    else if (type->kind == TYPE_BOOL && bits <= 1)
        writer_text(writer, bits ? "true" : "false");
    else
        write_integer(writer, bits, type->is_signed);
    if (type->kind == TYPE_CHARACTER && !in_hex) {
        writer_text(writer, " '");
        write_escaped(writer, (uint8_t)bits, '\'');
        writer_char(writer, '\'');
    }
    return LACK_NONE;
}
