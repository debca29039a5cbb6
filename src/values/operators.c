#include "values/operators.h"

#include "values/containers.h"
#include "values/objects.h"

Type *void_type(Evaluator *evaluator)
{
    return types_basic(&evaluator->types, TYPE_VOID, "void", 0, false);
}

Type *bool_type(Evaluator *evaluator)
{
    return types_basic(&evaluator->types, TYPE_BOOL, "bool", 1, false);
}

Type *character_type(Evaluator *evaluator)
{
    return types_basic(&evaluator->types, TYPE_CHARACTER, "char", 1, true);
}

Type *integer_type(Evaluator *evaluator, uint64_t size, bool is_signed)
{
    static const char *const names[][2] = {{"unsigned char", "signed char"},
                                           {"unsigned short", "short"},
                                           {"unsigned int", "int"},
                                           {"unsigned long", "long"},
                                           {"unsigned __int128", "__int128"}};
    return types_basic(&evaluator->types, size == 1 ? TYPE_CHARACTER : TYPE_INTEGER, names[log2_floor(size)][is_signed],
                       size, is_signed);
}

Type *float_type(Evaluator *evaluator, uint64_t size)
{
    return types_basic(&evaluator->types, TYPE_FLOAT,
                       size == sizeof(float)    ? "float"
                       : size == sizeof(double) ? "double"
                                                : "long double",
                       size, true);
}

static bool is_kind(Datum datum, TypeKind kind)
{
    return type_stripped(datum.type)->kind == kind;
}

static bool is_integral(Datum datum)
{
    return type_is_integral(type_stripped(datum.type));
}

static bool is_number(Datum datum)
{
    return is_integral(datum) || is_kind(datum, TYPE_FLOAT);
}

static Datum refuse(Evaluator *evaluator, const char *wanted, Datum given)
{
    if (is_kind(given, TYPE_UNKNOWN))
        evaluator_fail(evaluator, "the type of the value at 0x%lx is not known; cast it, as in (int)NAME",
                       given.address);
    evaluator_fail(evaluator, "%s is needed, not %s", wanted, type_text(given.type));
    return datum_none(evaluator);
}

static Datum pointer_to(Evaluator *evaluator, Type *target, Address address)
{
    return datum_of_bits(evaluator, type_pointer_to(target), address);
}

Datum operate_decay(Evaluator *evaluator, Datum operand)
{
    if (is_kind(operand, TYPE_ARRAY) || is_kind(operand, TYPE_FUNCTION))
        return pointer_to(evaluator, is_kind(operand, TYPE_ARRAY) ? type_stripped(operand.type)->target : operand.type,
                          datum_address(evaluator, operand));
    Container container = container_of(evaluator, operand);
    return container.kind == CONTAINER_POINTER ? container.contents : operand;
}

static long double as_float(Evaluator *evaluator, Datum number)
{
    if (is_kind(number, TYPE_FLOAT))
        return datum_float(evaluator, number);
    Bits bits = datum_bits(evaluator, number);
    return type_resolved(number.type)->is_signed ? (long double)(__int128)bits : (long double)bits;
}

bool operate_test(Evaluator *evaluator, Datum operand)
{
    operand = operate_decay(evaluator, operand);
    if (!is_number(operand) && !is_kind(operand, TYPE_POINTER))
        refuse(evaluator, "a number or a pointer", operand);
    return as_float(evaluator, operand) != 0;
}

static Type *promoted(Evaluator *evaluator, Datum number)
{
    const Type *type = type_resolved(number.type);
    bool fits_int = type->size < sizeof(int) || (number.bit_size && number.bit_size < 8 * sizeof(int));
    if (type->kind == TYPE_FLOAT)
        return float_type(evaluator, type->size);
    return integer_type(evaluator, fits_int ? sizeof(int) : type->size, fits_int || type->is_signed);
}

static Type *common_type(Evaluator *evaluator, Datum left, Datum right)
{
    Type *a = promoted(evaluator, left), *b = promoted(evaluator, right);
    if (a->kind != b->kind)
        return a->kind == TYPE_FLOAT ? a : b;
    return a->size != b->size ? (a->size > b->size ? a : b) : a->is_signed ? b : a;
}

static bool is_comparison(Operator operation)
{
    return operation >= OPERATOR_EQUAL && operation <= OPERATOR_AT_LEAST;
}

/* All three are false for a NaN. */
static Datum compare(Evaluator *evaluator, Operator operation, bool less, bool equal, bool greater)
{
    const bool answers[] = {
        [OPERATOR_EQUAL] = equal,     [OPERATOR_UNEQUAL] = !equal,        [OPERATOR_LESS] = less,
        [OPERATOR_GREATER] = greater, [OPERATOR_AT_MOST] = less || equal, [OPERATOR_AT_LEAST] = greater || equal};
    return datum_of_bits(evaluator, bool_type(evaluator), answers[operation]);
}

static Datum operate_on_floats(Evaluator *evaluator, Operator operation, Datum left, Datum right)
{
    long double a = datum_float(evaluator, left), b = datum_float(evaluator, right);
    if (is_comparison(operation))
        return compare(evaluator, operation, a<b, a == b, a> b);
    if (operation < OPERATOR_PLUS || operation > OPERATOR_DIVIDE)
        return refuse(evaluator, "an integer", left);
    return datum_of_float(evaluator, left.type,
                          operation == OPERATOR_PLUS    ? a + b
                          : operation == OPERATOR_MINUS ? a - b
                          : operation == OPERATOR_TIMES ? a * b
                                                        : a / b);
}

static Bits divide(Evaluator *evaluator, Bits a, Bits b, bool is_signed)
{
    if (b == 0 && !evaluator->unevaluated)
        evaluator_fail(evaluator, "division by zero");
    return b == 0 ? 0 : !is_signed ? a / b : (__int128)b == -1 ? -a : (Bits)((__int128)a / (__int128)b);
}

static Bits calculate(Evaluator *evaluator, Operator operation, Bits a, Bits b, const Type *type)
{
    switch (operation) {
    case OPERATOR_OR:
        return a | b;
    case OPERATOR_XOR:
        return a ^ b;
    case OPERATOR_AND:
        return a & b;
    case OPERATOR_PLUS:
        return a + b;
    case OPERATOR_MINUS:
        return a - b;
    case OPERATOR_TIMES:
        return a * b;
    case OPERATOR_DIVIDE:
        return divide(evaluator, a, b, type->is_signed);
    case OPERATOR_REMAINDER:
        return a - b * divide(evaluator, a, b, type->is_signed);
    default:
        if (b / 8 < type->size)
            return operation == OPERATOR_LEFT ? a << b : type->is_signed ? (Bits)((__int128)a >> b) : a >> b;
        evaluator_fail(evaluator, "%s cannot be shifted that far", type->word);
        return 0;
    }
}

static Datum operate_on_numbers(Evaluator *evaluator, Operator operation, Datum left, Datum right)
{
    bool shifts = (operation == OPERATOR_LEFT || operation == OPERATOR_RIGHT) && is_integral(right);
    Type *type = shifts ? promoted(evaluator, left) : common_type(evaluator, left, right);
    left = operate_cast(evaluator, type, left);
    right = shifts && type->kind != TYPE_FLOAT ? right : operate_cast(evaluator, type, right);
    if (type->kind == TYPE_FLOAT)
        return operate_on_floats(evaluator, operation, left, right);
    Bits a = datum_bits(evaluator, left), b = datum_bits(evaluator, right);
    if (!is_comparison(operation))
        return datum_of_bits(evaluator, type, calculate(evaluator, operation, a, b, type));
    bool less = type->is_signed ? (__int128)a < (__int128)b : a < b;
    return compare(evaluator, operation, less, a == b, !less && a != b);
}

static uint64_t stride(Evaluator *evaluator, Datum pointer)
{
    Type *target = type_stripped(type_stripped(pointer.type)->target);
    return target->kind == TYPE_VOID || target->kind == TYPE_FUNCTION ? 1 : size_of_type(evaluator, target);
}

/* Masks and remainders of a pointer are not C, but are what one wants to know about an address. */
static Datum operate_on_pointer(Evaluator *evaluator, Operator operation, Datum pointer, Datum other)
{
    if (!is_integral(other) && !is_kind(other, TYPE_POINTER))
        return refuse(evaluator, "an integer or a pointer", other);
    Address a = (Address)datum_bits(evaluator, pointer), b = (Address)datum_bits(evaluator, other);
    if (operation == OPERATOR_MINUS && !is_integral(other))
        return datum_of_bits(evaluator, integer_type(evaluator, sizeof(long), true),
                             divide(evaluator, (Bits)(int64_t)(a - b), stride(evaluator, pointer), true));
    if ((operation == OPERATOR_PLUS || operation == OPERATOR_MINUS) && is_integral(other))
        return datum_of_bits(evaluator, pointer.type,
                             a + (operation == OPERATOR_PLUS ? b : -b) * stride(evaluator, pointer));
    Type *word = integer_type(evaluator, sizeof(Address), false);
    return operate_on_numbers(evaluator, operation, datum_of_bits(evaluator, word, a),
                              datum_of_bits(evaluator, word, b));
}

static Datum repeat(Evaluator *evaluator, Datum first, Datum count)
{
    if (!is_integral(count))
        return refuse(evaluator, "an integer", count);
    Bits number = datum_bits(evaluator, count);
    if (number > INT64_MAX)
        evaluator_fail(evaluator, "the count after @ is negative, or too large");
    size_of_type(evaluator, first.type);
    return datum_at(type_array_of(first.type, (uint64_t)number), datum_address(evaluator, first));
}

Datum operate_binary(Evaluator *evaluator, Operator operation, Datum left, Datum right)
{
    if (operation == OPERATOR_REPEAT)
        return repeat(evaluator, left, right);
    left = operate_decay(evaluator, left);
    right = operate_decay(evaluator, right);
    if (is_kind(left, TYPE_POINTER))
        return operate_on_pointer(evaluator, operation, left, right);
    if (is_kind(right, TYPE_POINTER) && operation == OPERATOR_PLUS)
        return operate_on_pointer(evaluator, operation, right, left);
    if (is_kind(right, TYPE_POINTER))
        right = operate_cast(evaluator, integer_type(evaluator, sizeof(Address), false), right);
    if (!is_number(left) || !is_number(right))
        return refuse(evaluator, "a number or a pointer", is_number(left) ? right : left);
    return operate_on_numbers(evaluator, operation, left, right);
}

static Datum follow(Evaluator *evaluator, Datum pointer)
{
    if (is_kind(pointer, TYPE_ARRAY))
        return datum_part(pointer, 0, type_stripped(pointer.type)->target);
    pointer = operate_decay(evaluator, pointer);
    if (!is_kind(pointer, TYPE_POINTER))
        return refuse(evaluator, "a pointer", pointer);
    Type *target = type_stripped(pointer.type)->target;
    if (type_stripped(target)->kind == TYPE_VOID)
        evaluator_fail(evaluator, "%s points to no type; cast it, as in *(long *)POINTER", type_text(pointer.type));
    return datum_at(target, (Address)datum_bits(evaluator, pointer));
}

Datum operate_unary(Evaluator *evaluator, char sign, Datum operand)
{
    if (sign == '*')
        return follow(evaluator, operand);
    if (sign == '&')
        return pointer_to(evaluator, is_kind(operand, TYPE_UNKNOWN) ? void_type(evaluator) : operand.type,
                          datum_address(evaluator, operand));
    if (sign == '!')
        return datum_of_bits(evaluator, bool_type(evaluator), !operate_test(evaluator, operand));
    if (sign == '~' ? !is_integral(operand) : !is_number(operand))
        return refuse(evaluator, sign == '~' ? "an integer" : "a number", operand);
    Type *type = promoted(evaluator, operand);
    if (type->kind == TYPE_FLOAT)
        return datum_of_float(evaluator, type, (sign == '-' ? -1 : 1) * datum_float(evaluator, operand));
    Bits bits = datum_bits(evaluator, operand);
    return datum_of_bits(evaluator, type, sign == '~' ? ~bits : sign == '-' ? -bits : bits);
}

Datum operate_index(Evaluator *evaluator, Datum array, Datum index)
{
    if (!is_integral(index))
        return refuse(evaluator, "an integer", index);
    Container container = container_of(evaluator, array);
    array = container.kind ? container.contents : array;
    const Type *type = type_stripped(array.type);
    if (type->kind == TYPE_POINTER)
        return follow(evaluator, operate_on_pointer(evaluator, OPERATOR_PLUS, array, index));
    if (type->kind != TYPE_ARRAY)
        return refuse(evaluator, "an array or a pointer", array);
    uint64_t place = (uint64_t)datum_bits(evaluator, index);
    if (container.kind && place >= type->count && !evaluator->unevaluated)
        evaluator_fail(evaluator, "there is no element %ld: the size is %lu", place, type->count);
    return datum_part(array, place * size_of_type(evaluator, type->target), type->target);
}

/* Between a class and its base, in either direction, the address may change. Other types are laid over it. */
static Datum cast_object(Evaluator *evaluator, Type *type, Datum object)
{
    Type *from = type_stripped(object.type), *to = type_stripped(type);
    if (from->kind != TYPE_STRUCT || to->kind != TYPE_STRUCT || unit_is_c(from->entry.unit))
        return datum_part(object, 0, type);
    Datum found = object_find_base(evaluator, object, to),
          whole = found.type ? (Datum){0} : object_whole(evaluator, object, NULL);
    found = whole.type ? object_find_base(evaluator, whole, to) : found;
    if (found.type)
        return datum_part(found, 0, type);
    Datum base = object_find_base(evaluator, datum_at(to, 0), from);
    return datum_part(object, base.type ? -base.address : 0, type);
}

static Datum cast_scalar(Evaluator *evaluator, Type *type, Datum operand)
{
    const Type *to = type_stripped(type), *from = type_stripped(operand.type);
    if (to->kind == TYPE_BOOL)
        return datum_of_bits(evaluator, type, operate_test(evaluator, operand));
    if (to->kind == TYPE_FLOAT)
        return datum_of_float(evaluator, type, as_float(evaluator, operand));
    if (from->kind == TYPE_FLOAT) {
        long double number = datum_float(evaluator, operand);
        if (number > -0x1p127L && number < 0x1p127L)
            return datum_of_bits(evaluator, type, (Bits)(__int128)number);
        evaluator_fail(evaluator, "%Lg fits no integer", number);
        return datum_none(evaluator);
    }
    Bits bits = datum_bits(evaluator, operand);
    if (bits && to->kind == TYPE_POINTER && from->kind == TYPE_POINTER)
        bits = datum_address(evaluator, cast_object(evaluator, to->target, datum_at(from->target, (Address)bits)));
    return datum_of_bits(evaluator, type, bits);
}

Datum operate_cast(Evaluator *evaluator, Type *type, Datum operand)
{
    const Type *to = type_stripped(type);
    if (is_kind(operand, TYPE_UNKNOWN))
        return datum_part(operand, 0, type);
    if (type_is_record(to) && type_is_record(type_stripped(operand.type)))
        return cast_object(evaluator, type, operand);
    operand = operate_decay(evaluator, operand);
    if ((type_is_integral(to) || to->kind == TYPE_FLOAT || to->kind == TYPE_POINTER) &&
        (is_number(operand) || is_kind(operand, TYPE_POINTER)))
        return cast_scalar(evaluator, type, operand);
    evaluator_fail(evaluator, "%s cannot be cast to %s; to lay a type over memory, write *(TYPE *)ADDRESS",
                   type_text(operand.type), type_text(type));
    return datum_none(evaluator);
}
