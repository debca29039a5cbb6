#include "values/assignment.h"

#include <string.h>

#include "base/lines.h"
#include "base/scan.h"
#include "values/evaluate.h"
#include "values/operators.h"
#include "values/parser.h"

enum { MAX_ASSIGNED_BYTES = 64 * KIB };

/* The first "=" that is no part of a comparison or a character. */
static const char *find_sign(const char *text)
{
    for (const char *at = text; (at = strchr(at, '=')); at++)
        if (at > text && !strchr("=!<>", at[-1]) && at[1] != '=' && !(at[-1] == '\'' && at[1] == '\''))
            return at;
    return NULL;
}

/* A negative number may go into an unsigned type, and a hex pattern into a signed one. */
static bool fits(Bits bits, uint64_t width)
{
    return width >= 8 * sizeof bits || bits >> width == 0 || (__int128)bits >> (width - 1) == -1;
}

Datum assignment_convert(Evaluator *evaluator, Type *type, unsigned bits, Datum value)
{
    const Type *to = type_resolved(type);
    uint64_t width = bits ? bits : 8 * to->size;
    Datum converted = operate_cast(evaluator, type, value);
    if (!type_is_integral(to) || to->kind == TYPE_BOOL || evaluator->error || width == 0)
        return converted;
    Datum whole = operate_cast(evaluator, integer_type(evaluator, sizeof(Bits), true), value);
    if (!fits(datum_bits(evaluator, whole), width))
        evaluator_fail(evaluator, "the value does not fit into the %lu bits of %s%s", width,
                       bits ? "the field" : type_text(type), bits ? "" : "; cast it to cut it");
    return converted;
}

static void fill_with_text(Evaluator *evaluator, Type *type, const char *text, uint8_t *bytes, size_t size)
{
    const Type *array = type_stripped(type);
    AUTO_FREE char *plain = parse_quoted(&text);
    if (!plain || *scan_blanks(text))
        evaluator_fail(evaluator, "expected one string in quotation marks");
    else if (array->kind != TYPE_ARRAY || type_stripped(array->target)->size != 1)
        evaluator_fail(evaluator, "a string can go only into an array of characters, and this is %s", type_text(type));
    else if (strlen(plain) >= size)
        evaluator_fail(evaluator, "the string takes %zu bytes, and %s has %zu", strlen(plain) + 1, type_text(type),
                       size);
    else
        memcpy(memset(bytes, 0, size), plain, strlen(plain) + 1);
}

static void fill(Evaluator *evaluator, Datum place, const char *text, uint8_t *bytes, size_t size)
{
    if (*text == '"') {
        fill_with_text(evaluator, place.type, text, bytes, size);
        return;
    }
    Datum value = datum_referent(evaluator, evaluate(evaluator, text));
    if (type_stripped(place.type)->kind == TYPE_ARRAY)
        evaluator_fail(evaluator, "an array cannot be set as a whole; set its elements");
    if (type_stripped(place.type) != type_stripped(value.type) || place.bit_size || value.bit_size)
        value = assignment_convert(evaluator, place.type, place.bit_size, value);
    Lack lack = place.bit_size ? LACK_NONE : datum_read(evaluator, value, bytes, size);
    if (lack)
        evaluator_fail(evaluator, "the new value is not known: %s", datum_lack_text(evaluator, value, lack));
    Bits bits = place.bit_size ? datum_bits(evaluator, value) : 0;
    for (unsigned i = 0, at = place.bit_offset; i < place.bit_size && i < 8 * sizeof bits; i++, at++)
        bytes[at / 8] = (uint8_t)((bytes[at / 8] & ~(1U << at % 8)) | (unsigned)(bits >> i & 1) << at % 8);
}

static size_t size_of_place(Evaluator *evaluator, const char *name, Datum place)
{
    if (place.type->kind == TYPE_UNKNOWN)
        evaluator_fail(evaluator, "the type of '%s' is not known, so cast it, as in (int)%s", name, name);
    else if (place.storage == STORED_NOWHERE)
        evaluator_fail(evaluator, "'%s' cannot be set: it is %s", name, lack_text(place.lack));
    else if (place.storage != STORED_IN_MEMORY && !place.register_name)
        evaluator_fail(evaluator, "'%s' cannot be set: it is computed or in pieces here, and has no place of its own",
                       name);
    size_t size = place.bit_size ? (place.bit_offset + place.bit_size + 7) / 8 : size_of_type(evaluator, place.type);
    if (size == 0 || size > (place.register_name ? sizeof(uint64_t) : MAX_ASSIGNED_BYTES))
        evaluator_fail(evaluator, "'%s' cannot be set: it has %zu bytes", name, size);
    return evaluator->error ? 0 : size;
}

Assignment assignment_of(Evaluator *evaluator, const char *text)
{
    const char *sign = find_sign(text);
    if (!sign || strchr("+-*/%&|^", sign[-1])) {
        evaluator_fail(evaluator, "expected PLACE = VALUE");
        return (Assignment){0};
    }
    const char *name = trim(evaluator_keep(evaluator, copy_text_prefix(text, (size_t)(sign - text))));
    Datum place = datum_referent(evaluator, evaluate(evaluator, name));
    size_t size = size_of_place(evaluator, name, place);
    uint8_t *bytes = evaluator_keep(evaluator, allocate(size + 1, 2));
    Lack lack = evaluator->error ? LACK_NONE : datum_read(evaluator, place, bytes, size);
    if (lack)
        evaluator_fail(evaluator, "'%s' cannot be set: %s", name, datum_lack_text(evaluator, place, lack));
    Datum before = {place.type,
                    STORED_HERE,
                    .bytes = bytes,
                    .size = size,
                    .bit_offset = place.bit_offset,
                    .bit_size = place.bit_size};
    Datum after = before;
    after.bytes = memcpy(bytes + size, bytes, size);
    if (!evaluator->error)
        fill(evaluator, place, scan_blanks(sign + 1), bytes + size, size);
    return (Assignment){name, place, before, after};
}
