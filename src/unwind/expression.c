#include "unwind/expression.h"

/* The DW_OP_ operations. */
enum {
    OP_CONST1U = 0x08,
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MUL = 0x1e,
    OP_OR = 0x21,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_SHR = 0x25,
    OP_GE = 0x2a,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG31 = 0x8f,
};

typedef struct {
    Cursor code;
    uint64_t stack[8];
    unsigned depth;
} Evaluation;

static void push(Evaluation *evaluation, uint64_t value)
{
    if (evaluation->depth == COUNT_OF(evaluation->stack))
        cursor_fail(&evaluation->code);
    else
        evaluation->stack[evaluation->depth++] = value;
}

static uint64_t pop(Evaluation *evaluation)
{
    if (evaluation->depth > 0)
        return evaluation->stack[--evaluation->depth];
    cursor_fail(&evaluation->code);
    return 0;
}

static uint64_t apply_binary(Evaluation *evaluation, uint8_t op)
{
    uint64_t right = pop(evaluation);
    uint64_t left = pop(evaluation);
    switch (op) {
    case OP_AND:
        return left & right;
    case OP_MINUS:
        return left - right;
    case OP_MUL:
        return left * right;
    case OP_OR:
        return left | right;
    case OP_PLUS:
        return left + right;
    case OP_SHL:
        return right < 64 ? left << right : 0;
    case OP_SHR:
        return right < 64 ? left >> right : 0;
    case OP_GE:
        return (int64_t)left >= (int64_t)right;
    default:
        cursor_fail(&evaluation->code);
        return 0;
    }
}

/* The value that `op` pushes. */
static uint64_t apply(Evaluation *evaluation, uint8_t op, const Registers *registers, const WordReader *memory)
{
    Cursor *code = &evaluation->code;
    uint64_t value = 0;
    if (op >= OP_LIT0 && op <= OP_LIT31) {
        value = op - OP_LIT0;
    } else if (op >= EXPRESSION_BREG0 && op <= OP_BREG31) {
        if (register_known(registers, op - EXPRESSION_BREG0))
            value = registers->values[op - EXPRESSION_BREG0] + (uint64_t)cursor_sleb128(code);
        else
            cursor_fail(code);
    } else if (op >= OP_CONST1U && op <= OP_CONST8S) {
        unsigned size = 1U << ((op - OP_CONST1U) / 2);
        value = op & 1 ? (uint64_t)cursor_signed(code, size) : cursor_unsigned(code, size);
    } else if (op == OP_CONSTU || op == OP_CONSTS) {
        value = op == OP_CONSTU ? cursor_uleb128(code) : (uint64_t)cursor_sleb128(code);
    } else if (op == OP_DUP) {
        value = pop(evaluation);
        push(evaluation, value);
    } else if (op == OP_PLUS_UCONST) {
        value = pop(evaluation) + cursor_uleb128(code);
    } else if (op == EXPRESSION_DEREF) {
        if (!memory->read(memory->context, pop(evaluation), &value))
            cursor_fail(code);
    } else {
        value = apply_binary(evaluation, op);
    }
    return value;
}

Cursor expression_code(const CfiTable *table, CfiLocation location)
{
    Cursor cursor = cursor_over(table->data, table->size);
    cursor_take(&cursor, (uint64_t)location.value);
    return cursor_take(&cursor, cursor_uleb128(&cursor));
}

bool expression_evaluate(Cursor code, uint64_t initial, const Registers *registers, const WordReader *memory,
                         uint64_t *result)
{
    Evaluation evaluation = {.code = code, .stack = {initial}, .depth = 1};
    while (cursor_left(&evaluation.code) > 0) {
        uint8_t op = cursor_byte(&evaluation.code);
        if (op == OP_DROP)
            pop(&evaluation);
        else
            push(&evaluation, apply(&evaluation, op, registers, memory));
    }
    *result = pop(&evaluation);
    return !evaluation.code.failed;
}
