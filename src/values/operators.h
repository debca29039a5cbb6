/* The operators of C, with its conversions. Their operands are no references. */
#pragma once

#include "values/datum.h"

typedef enum {
    OPERATOR_OR_ELSE,
    OPERATOR_AND_ALSO,
    OPERATOR_OR,
    OPERATOR_XOR,
    OPERATOR_AND,
    OPERATOR_EQUAL,
    OPERATOR_UNEQUAL,
    OPERATOR_LESS,
    OPERATOR_GREATER,
    OPERATOR_AT_MOST,
    OPERATOR_AT_LEAST,
    OPERATOR_LEFT,
    OPERATOR_RIGHT,
    OPERATOR_REPEAT, /* gdb's @ */
    OPERATOR_PLUS,
    OPERATOR_MINUS,
    OPERATOR_TIMES,
    OPERATOR_DIVIDE,
    OPERATOR_REMAINDER,
} Operator;

Type *void_type(Evaluator *evaluator);
Type *bool_type(Evaluator *evaluator);
Type *character_type(Evaluator *evaluator);
Type *integer_type(Evaluator *evaluator, uint64_t size, bool is_signed);
Type *float_type(Evaluator *evaluator, uint64_t size);

/* Other than the two that may skip their right side. */
Datum operate_binary(Evaluator *evaluator, Operator operation, Datum left, Datum right);

/* One of - + ! ~ * & */
Datum operate_unary(Evaluator *evaluator, char sign, Datum operand);

Datum operate_index(Evaluator *evaluator, Datum array, Datum index);
Datum operate_cast(Evaluator *evaluator, Type *type, Datum operand);
bool operate_test(Evaluator *evaluator, Datum operand);

/* Arrays, functions and smart pointers become pointers. */
Datum operate_decay(Evaluator *evaluator, Datum operand);
