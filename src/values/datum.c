#include "values/datum.h"

#include <stdlib.h>
#include <string.h>

#include "layout/processor_x86_64.h"

enum { MAX_ASSEMBLED_BYTES = 64 * KIB };

const char *register_name_of(unsigned number)
{
    static const char *const names[] = {REGISTER_NAMES};
    return number < COUNT_OF(names) ? names[number] : NULL;
}

Datum datum_none(Evaluator *evaluator)
{
    return datum_lacking(types_read(&evaluator->types, (EntryRef){0}), LACK_METHOD);
}

Datum datum_at(Type *type, Address address)
{
    return (Datum){type, STORED_IN_MEMORY, .address = address};
}

Datum datum_lacking(Type *type, Lack lack)
{
    return (Datum){type, STORED_NOWHERE, .lack = lack};
}

Datum datum_of_bytes(Evaluator *evaluator, Type *type, const void *bytes, size_t size)
{
    return (Datum){type, STORED_HERE, .bytes = memcpy(evaluator_keep(evaluator, allocate(size, 1)), bytes, size),
                   .size = size};
}

Datum datum_of_bits(Evaluator *evaluator, Type *type, Bits bits)
{
    return datum_of_bytes(evaluator, type, &bits, sizeof bits);
}

typedef union {
    float single;
    double twice;
    long double extended;
} Floats;

Datum datum_of_float(Evaluator *evaluator, Type *type, long double number)
{
    uint64_t size = type_stripped(type)->size;
    Floats floats = {.extended = number};
    if (size == sizeof(float))
        floats.single = (float)number;
    else if (size == sizeof(double))
        floats.twice = (double)number;
    return datum_of_bytes(evaluator, type, &floats, sizeof floats);
}

static Lack read_piece_byte(const Evaluator *evaluator, const Piece *piece, uint64_t offset, uint8_t *byte)
{
    switch (piece->kind) {
    case PIECE_MEMORY:
        return evaluator_read(evaluator, piece->number + offset, byte, 1) ? LACK_NONE : LACK_MEMORY;
    case PIECE_BYTES:
        *byte = offset < cursor_left(&piece->bytes) ? piece->bytes.at[offset] : 0;
        return offset < cursor_left(&piece->bytes) ? LACK_NONE : LACK_METHOD;
    case PIECE_LACKING:
        return piece->lack;
    default:
        *byte = offset < sizeof piece->number ? (uint8_t)(piece->number >> 8 * offset) : 0;
        return offset < sizeof piece->number ? LACK_NONE : LACK_METHOD;
    }
}

static Datum assemble(Evaluator *evaluator, Type *type, const PieceList *pieces)
{
    uint64_t size, at = 0;
    if (!type_size(type, &size) || size > MAX_ASSEMBLED_BYTES)
        return datum_lacking(type, LACK_METHOD);
    uint8_t *bytes = evaluator_keep(evaluator, allocate(size, 2)), *lacks = bytes + size, byte = 0;
    Lack lack = LACK_NONE;
    VECTOR_EACH (piece, pieces) {
        uint64_t end = piece->bits ? at + min_u64(piece->bits, 8 * size - at) : 8 * size;
        for (uint64_t from = piece->skipped_bits; at < end; at++, from++) {
            if (from % 8 == 0 || from == piece->skipped_bits)
                lack = read_piece_byte(evaluator, piece, from / 8, &byte);
            bytes[at / 8] |= (uint8_t)((byte >> from % 8 & 1) << at % 8);
            lacks[at / 8] = lack ? (uint8_t)lack : lacks[at / 8];
        }
    }
    memset(lacks + at / 8, LACK_OPTIMIZED_OUT, size - at / 8);
    return (Datum){type, STORED_HERE, .bytes = bytes, .lacks = lacks, .size = size};
}

static Datum locate(Evaluator *evaluator, const Activation *activation, EntryRef variable, Type *type)
{
    PieceList pieces = location_of_variable(activation, variable);
    const Piece *whole = pieces.count == 1 && pieces.items->bits == 0 ? pieces.items : NULL;
    Datum datum = whole && whole->kind == PIECE_LACKING  ? datum_lacking(type, whole->lack)
                  : whole && whole->kind == PIECE_MEMORY ? datum_at(type, whole->number)
                                                         : assemble(evaluator, type, &pieces);
    if (whole && whole->kind == PIECE_REGISTER)
        datum.register_name = register_name_of(whole->register_number);
    free(pieces.items);
    return datum;
}

static bool find_bound(Evaluator *evaluator, const Activation *activation, EntryRef subrange, unsigned attribute,
                       uint64_t *bound)
{
    Value value = entry_value(subrange, attribute);
    if (value.kind == VALUE_BLOCK)
        return !location_compute(activation, subrange.unit, value_block(value), NULL, bound);
    EntryRef variable = entry_target(subrange, attribute);
    Bits bits = 0;
    bool found = variable.unit &&
                 !datum_read_bits(
                     evaluator, locate(evaluator, activation, variable, types_of(&evaluator->types, variable)), &bits);
    *bound = (uint64_t)bits;
    return found;
}

/* Gives an array of variable length the one that it has in this frame. */
static Type *with_bounds(Evaluator *evaluator, const Activation *activation, Type *type)
{
    Type *array = type_stripped(type);
    if (array->kind != TYPE_ARRAY)
        return type;
    Type *element = with_bounds(evaluator, activation, array->target);
    uint64_t bound;
    if (array->has_count)
        return element == array->target ? type : type_array_of(element, array->count);
    if (find_bound(evaluator, activation, array->entry, DW_AT_count, &bound))
        return type_array_of(element, bound);
    return find_bound(evaluator, activation, array->entry, DW_AT_upper_bound, &bound)
               ? type_array_of(element, bound + 1)
               : type;
}

Datum datum_of_variable(Evaluator *evaluator, const Activation *activation, EntryRef variable)
{
    return locate(evaluator, activation, variable,
                  with_bounds(evaluator, activation, types_of(&evaluator->types, variable)));
}

Datum datum_part(Datum whole, uint64_t offset, Type *type)
{
    if (whole.storage == STORED_IN_MEMORY)
        return datum_at(type, whole.address + offset);
    if (whole.storage == STORED_NOWHERE || offset > whole.size)
        return datum_lacking(type, whole.lack ? whole.lack : LACK_MEMORY);
    return (Datum){type, STORED_HERE, .bytes = whole.bytes + offset, .lacks = whole.lacks ? whole.lacks + offset : NULL,
                   .size = whole.size - offset};
}

Lack datum_read(const Evaluator *evaluator, Datum datum, void *out, size_t size)
{
    if (datum.storage == STORED_IN_MEMORY)
        return evaluator_read(evaluator, datum.address, out, size) ? LACK_NONE : LACK_MEMORY;
    if (datum.storage == STORED_NOWHERE || size > datum.size)
        return datum.lack ? datum.lack : LACK_MEMORY;
    for (size_t i = 0; datum.lacks && i < size; i++)
        if (datum.lacks[i])
            return datum.lacks[i];
    memcpy(out, datum.bytes, size);
    return LACK_NONE;
}

Lack datum_read_bits(const Evaluator *evaluator, Datum datum, Bits *bits)
{
    const Type *type = type_resolved(datum.type);
    uint64_t width = datum.bit_size ? datum.bit_size : 8 * min_u64(type->size, MIB), all = 8 * sizeof *bits;
    *bits = 0;
    if (width == 0 || datum.bit_offset + width > all)
        return LACK_METHOD;
    Lack lack = datum_read(evaluator, datum, bits, (datum.bit_offset + width + 7) / 8);
    Bits top = *bits << (all - width - datum.bit_offset);
    *bits = lack ? 0 : type->is_signed ? (Bits)((__int128)top >> (all - width)) : top >> (all - width);
    return lack;
}

Lack datum_read_float(const Evaluator *evaluator, Datum datum, long double *number)
{
    enum { EXTENDED_BYTES = 10 };
    uint64_t size = type_stripped(datum.type)->size;
    Floats floats = {.extended = 0};
    Lack lack = datum_read(evaluator, datum, &floats, min_u64(size, EXTENDED_BYTES));
    *number = lack                     ? 0
              : size == sizeof(float)  ? floats.single
              : size == sizeof(double) ? floats.twice
                                       : floats.extended;
    return lack;
}

const char *datum_lack_text(Evaluator *evaluator, Datum datum, Lack lack)
{
    const Scene *scene = &evaluator->subject->scene;
    if (lack != LACK_MEMORY || datum.storage != STORED_IN_MEMORY)
        return lack_text(lack);
    bool is_left_out = !target_is_live(scene->target) && mappings_find(&scene->mappings, datum.address);
    return evaluator_keep(
        evaluator, format_text(is_left_out ? "the core does not hold 0x%lx" : "cannot read 0x%lx", datum.address));
}

static void demand(Evaluator *evaluator, Datum datum, Lack lack)
{
    bool is_unreadable = lack == LACK_MEMORY && datum.storage == STORED_IN_MEMORY;
    if (lack && !evaluator->unevaluated)
        evaluator_fail(evaluator, "%s%s", is_unreadable ? "" : "a value that is needed is ",
                       datum_lack_text(evaluator, datum, lack));
}

Bits datum_bits(Evaluator *evaluator, Datum datum)
{
    Bits bits;
    demand(evaluator, datum, datum_read_bits(evaluator, datum, &bits));
    return bits;
}

long double datum_float(Evaluator *evaluator, Datum datum)
{
    long double number;
    demand(evaluator, datum, datum_read_float(evaluator, datum, &number));
    return number;
}

Address datum_address(Evaluator *evaluator, Datum datum)
{
    demand(evaluator, datum, datum.lack);
    if (evaluator->unevaluated)
        return datum.address;
    if (datum.bit_size)
        evaluator_fail(evaluator, "a bit field has no address");
    else if (datum.register_name)
        evaluator_fail(evaluator, "the value has no address: it is in $%s", datum.register_name);
    else if (datum.storage != STORED_IN_MEMORY)
        evaluator_fail(evaluator, "the value has no address: it is not in memory");
    return datum.address;
}

uint64_t size_of_type(Evaluator *evaluator, Type *type)
{
    uint64_t size;
    if (type_size(type, &size))
        return size;
    evaluator_fail(evaluator, "the size of %s is not known", type_text(type));
    return 0;
}

Datum datum_referent(Evaluator *evaluator, Datum datum)
{
    const Type *type = type_stripped(datum.type);
    if (type->kind != TYPE_REFERENCE)
        return datum;
    Bits address;
    Lack lack = datum_read_bits(evaluator, datum, &address);
    return lack ? datum_lacking(type->target, lack) : datum_at(type->target, (Address)address);
}
