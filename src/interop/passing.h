/* How a function takes its arguments and gives its result, whichever language says so; and whether two such accounts
 * agree. */
#pragma once

#include "base/memory.h"

typedef enum { PASSED_UNKNOWN, PASSED_NOTHING, PASSED_INTEGER, PASSED_FLOAT, PASSED_STRUCT } PassedKind;

/* A pointer is an integer. All zeros is unknown. */
typedef struct {
    PassedKind kind;
    uint64_t size;
    uint64_t alignment;
    uint16_t integer_bytes; /* a bit for each of the first 16 bytes that is known to be part of one */
    uint16_t float_bytes;
    bool needs_memory;       /* however small it is */
    uint8_t value_bytes;     /* if a narrower integer holds every value that is meant, its size; otherwise 0 */
    bool doubts_value_bytes; /* that may be so, but is not known */
} Passed;

typedef struct {
    Passed passed;
    char *text; /* as the source has it */
} Operand;

typedef struct {
    VECTOR(Operand) operands; /* the result, and then the arguments; empty if nothing is known */
    bool is_variadic;
} Passing;

void passing_deinit(Passing *passing);

Passed passed_scalar(PassedKind kind, uint64_t size);

/* Puts `count` of `member` into a struct, from `offset` on, and grows it to hold them. */
void passed_add(Passed *record, Passed member, uint64_t offset, uint64_t count);

typedef enum { AGREEMENT_UNKNOWN, AGREEMENT_MATCH, AGREEMENT_MISMATCH } Agreement;

/* Neither may be empty. `*reason` is NULL after a match, and otherwise a clause that the caller frees. */
Agreement passing_compare(const Passing *declared, const Passing *native, char **reason);
