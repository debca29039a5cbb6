/* By the System V ABI, which passes a small value in one or two registers of eight bytes each. */
#include "interop/passing.h"

#include <stdlib.h>
#include <string.h>

#include "base/writer.h"

enum {
    PART_BYTES = 8,
    MAX_REGISTER_BYTES = 16,
    INTEGER_REGISTERS = 6,
    FLOAT_REGISTERS = 8,
    MAX_STRUCT_BYTES = 1 << 30
};

void passing_deinit(Passing *passing)
{
    VECTOR_EACH (operand, &passing->operands)
        free(operand->text);
    free(passing->operands.items);
}

Passed passed_scalar(PassedKind kind, uint64_t size)
{
    uint16_t bytes = (uint16_t)((1U << min_u64(size, MAX_REGISTER_BYTES)) - 1);
    return (Passed){kind,
                    size,
                    max_u64(size, 1),
                    .integer_bytes = kind == PASSED_INTEGER ? bytes : 0,
                    .float_bytes = kind == PASSED_FLOAT ? bytes : 0,
                    .needs_memory = kind == PASSED_FLOAT && size > sizeof(double)};
}

void passed_add(Passed *record, Passed member, uint64_t offset, uint64_t count)
{
    if (member.kind <= PASSED_NOTHING || (offset | count | member.size) >= MAX_STRUCT_BYTES) {
        record->kind = PASSED_UNKNOWN;
        return;
    }
    record->size = max_u64(record->size, offset + count * member.size);
    record->alignment = max_u64(record->alignment, member.alignment);
    record->needs_memory |= member.needs_memory || offset % max_u64(member.alignment, 1) != 0;
    for (; count > 0 && member.size > 0 && offset < MAX_REGISTER_BYTES; count--, offset += member.size) {
        record->integer_bytes |= (uint16_t)(member.integer_bytes << offset);
        record->float_bytes |= (uint16_t)(member.float_bytes << offset);
    }
}

static bool is_in_memory(Passed passed)
{
    return passed.needs_memory || passed.size > MAX_REGISTER_BYTES;
}

/* The register's share of a value that is not in memory. Its kind is unknown if no field is there. */
static Passed part_of(Passed passed, uint64_t offset)
{
    PassedKind kind = (uint8_t)(passed.integer_bytes >> offset) ? PASSED_INTEGER
                      : (uint8_t)(passed.float_bytes >> offset) ? PASSED_FLOAT
                                                                : PASSED_UNKNOWN;
    return (Passed){kind, .size = min_u64(passed.size - offset, PART_BYTES)};
}

static Agreement compare_classes(Passed declared, Passed native)
{
    if (is_in_memory(declared) || is_in_memory(native))
        return is_in_memory(declared) == is_in_memory(native) ? AGREEMENT_MATCH : AGREEMENT_MISMATCH;
    Agreement agreement = AGREEMENT_MATCH;
    for (uint64_t offset = 0; offset < declared.size; offset += PART_BYTES) {
        PassedKind ours = part_of(declared, offset).kind, theirs = part_of(native, offset).kind;
        if (ours == PASSED_UNKNOWN || theirs == PASSED_UNKNOWN)
            agreement = AGREEMENT_UNKNOWN;
        else if (ours != theirs)
            return AGREEMENT_MISMATCH;
    }
    return agreement;
}

/* A caller widens a small integer to 32 bits, and no further. Nobody widens a result. */
static bool loses_nothing(Passed declared, Passed native)
{
    return declared.kind == PASSED_INTEGER && native.kind == PASSED_INTEGER && native.size <= sizeof(int) &&
           (declared.value_bytes ? declared.value_bytes : declared.size) <= native.size;
}

static Agreement compare_one(Passed declared, Passed native, bool is_result)
{
    if (declared.kind == PASSED_UNKNOWN || native.kind == PASSED_UNKNOWN)
        return AGREEMENT_UNKNOWN;
    if (declared.kind == PASSED_NOTHING) /* a result may be ignored, unless the caller has to make room for it */
        return is_in_memory(native) ? AGREEMENT_MISMATCH : AGREEMENT_MATCH;
    if (!is_result && loses_nothing(declared, native))
        return declared.doubts_value_bytes ? AGREEMENT_UNKNOWN : AGREEMENT_MATCH;
    return declared.size == native.size ? compare_classes(declared, native) : AGREEMENT_MISMATCH;
}

typedef struct {
    uint8_t integers[INTEGER_REGISTERS];
    uint8_t floats[FLOAT_REGISTERS];
} RegisterUse;

/* How many bytes the arguments have in each register. False unless they are all there. */
static bool use_registers(const Passing *passing, RegisterUse *use)
{
    size_t integers = 0, floats = 0;
    for (size_t i = 1; i < passing->operands.count; i++) {
        Passed passed = passing->operands.items[i].passed;
        if (passed.kind == PASSED_UNKNOWN || is_in_memory(passed))
            return false;
        for (uint64_t offset = 0; offset < passed.size; offset += PART_BYTES) {
            Passed part = part_of(passed, offset);
            if (part.kind == PASSED_INTEGER && integers < INTEGER_REGISTERS)
                use->integers[integers++] = (uint8_t)part.size;
            else if (part.kind == PASSED_FLOAT && floats < FLOAT_REGISTERS)
                use->floats[floats++] = (uint8_t)part.size;
            else
                return false;
        }
    }
    return true;
}

/* As when a struct of a pointer and a length is declared as two arguments. */
static bool fill_same_registers(const Passing *declared, const Passing *native)
{
    RegisterUse ours = {0}, theirs = {0};
    return use_registers(declared, &ours) && use_registers(native, &theirs) && memcmp(&ours, &theirs, sizeof ours) == 0;
}

static void write_operand(Writer *out, const Operand *operand)
{
    static const char *const kinds[] = {[PASSED_INTEGER] = "integer", [PASSED_FLOAT] = "floating-point"};
    Passed passed = operand->passed;
    writer_text(out, operand->text);
    if (passed.kind == PASSED_NOTHING)
        return;
    writer_format(out, " (%lu-byte %s", passed.size, passed.kind == PASSED_STRUCT ? "struct" : kinds[passed.kind]);
    if (passed.kind == PASSED_STRUCT && is_in_memory(passed))
        writer_text(out, ", in memory");
    for (uint64_t at = 0; passed.kind == PASSED_STRUCT && !is_in_memory(passed) && at < passed.size; at += PART_BYTES)
        if (part_of(passed, at).kind != PASSED_UNKNOWN)
            writer_format(out, "%s%s", at ? " and " : ", as ", kinds[part_of(passed, at).kind]);
    writer_char(out, ')');
}

static char *explain(const Operand *declared, const Operand *native, size_t position, Agreement agreement)
{
    char text[KIB];
    Writer out = WRITER_OVER(text);
    AUTO_FREE char *which = position ? format_text("argument %zu", position) : copy_text("the result");
    if (agreement == AGREEMENT_UNKNOWN)
        return format_text("it is not known how %s, %s, is passed", which,
                           native->passed.kind == PASSED_UNKNOWN ? native->text : declared->text);
    writer_format(&out, "%s is declared as ", which);
    write_operand(&out, declared);
    writer_format(&out, ", but the function %s ", position ? "takes" : "returns");
    write_operand(&out, native);
    return copy_text(text);
}

static bool has_unknown(const Passing *passing)
{
    VECTOR_EACH (operand, &passing->operands)
        if (operand->passed.kind == PASSED_UNKNOWN)
            return true;
    return false;
}

static bool has_floats_from(const Passing *passing, size_t first)
{
    for (size_t i = first; i < passing->operands.count; i++)
        if (passing->operands.items[i].passed.float_bytes)
            return true;
    return false;
}

static Agreement compare_all(const Passing *declared, const Passing *native, char **reason)
{
    size_t ours = declared->operands.count, theirs = native->operands.count;
    bool is_miscounted = native->is_variadic ? ours < theirs : ours != theirs;
    if (is_miscounted && !fill_same_registers(declared, native)) {
        *reason = format_text("it passes %zu argument%s, but the function takes %s%zu", ours - 1, ours == 2 ? "" : "s",
                              native->is_variadic ? "at least " : "", theirs - 1);
        return has_unknown(declared) || has_unknown(native) ? AGREEMENT_UNKNOWN : AGREEMENT_MISMATCH;
    }
    Agreement worst = AGREEMENT_MATCH;
    for (size_t i = 0; i < (is_miscounted ? 1 : theirs) && worst != AGREEMENT_MISMATCH; i++) {
        const Operand *our = &declared->operands.items[i], *their = &native->operands.items[i];
        Agreement agreement = compare_one(our->passed, their->passed, i == 0);
        if (agreement == AGREEMENT_MATCH || agreement == worst)
            continue;
        free(*reason);
        *reason = explain(our, their, i, worst = agreement);
    }
    if (worst != AGREEMENT_MATCH || !native->is_variadic || !has_floats_from(declared, theirs))
        return worst;
    *reason = copy_text("the function is variadic, and .NET does not tell it of floating-point arguments");
    return AGREEMENT_UNKNOWN;
}

/* A struct that is returned in memory is stored through a hidden first argument, which a declaration may spell out. */
static bool spells_out_result(const Passing *declared, const Passing *native)
{
    Passed ours = declared->operands.items[0].passed, theirs = native->operands.items[0].passed;
    return theirs.kind == PASSED_STRUCT && is_in_memory(theirs) && !is_in_memory(ours) &&
           declared->operands.count == native->operands.count + 1;
}

Agreement passing_compare(const Passing *declared, const Passing *native, char **reason)
{
    *reason = NULL;
    if (!spells_out_result(declared, native))
        return compare_all(declared, native, reason);
    Operand place = {passed_scalar(PASSED_INTEGER, sizeof(Address)), "the address for its result"};
    Passing spelled = {.is_variadic = native->is_variadic};
    *VECTOR_ADD(&spelled.operands) = place;
    VECTOR_EACH (operand, &native->operands)
        *VECTOR_ADD(&spelled.operands) = operand == native->operands.items ? place : *operand;
    Agreement agreement = compare_all(declared, &spelled, reason);
    free(spelled.operands.items);
    return agreement;
}
