#include "unwind/expression.h"

/* The DW_OP_ operations. */
enum {
    OP_CONST1U = 0x08,
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_OVER = 0x14,
    OP_PICK = 0x15,
    OP_SWAP = 0x16,
    OP_ROT = 0x17,
    OP_ABS = 0x19,
    OP_AND = 0x1a,
    OP_DIV = 0x1b,
    OP_MINUS = 0x1c,
    OP_MOD = 0x1d,
    OP_MUL = 0x1e,
    OP_NEG = 0x1f,
    OP_NOT = 0x20,
    OP_OR = 0x21,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_SHR = 0x25,
    OP_SHRA = 0x26,
    OP_XOR = 0x27,
    OP_EQ = 0x29,
    OP_GE = 0x2a,
    OP_GT = 0x2b,
    OP_LE = 0x2c,
    OP_LT = 0x2d,
    OP_NE = 0x2e,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG31 = 0x8f,
    OP_NOP = 0x96,
};

void evaluation_push(Evaluation *evaluation, uint64_t value)
{
    if (evaluation->depth == COUNT_OF(evaluation->stack))
        cursor_fail(&evaluation->code);
    else
        evaluation->stack[evaluation->depth++] = value;
}

uint64_t evaluation_pop(Evaluation *evaluation)
{
    if (evaluation->depth > 0)
        return evaluation->stack[--evaluation->depth];
    cursor_fail(&evaluation->code);
    return 0;
}

static uint64_t pick(Evaluation *evaluation, unsigned below)
{
    if (below < evaluation->depth)
        return evaluation->stack[evaluation->depth - 1 - below];
    cursor_fail(&evaluation->code);
    return 0;
}

/* Moves the top of the stack under the `count` values below it. */
static void sink(Evaluation *evaluation, unsigned count)
{
    pick(evaluation, count);
    for (unsigned at = evaluation->depth - 1; !evaluation->code.failed && count-- > 0; at--) {
        uint64_t moving = evaluation->stack[at];
        evaluation->stack[at] = evaluation->stack[at - 1];
        evaluation->stack[at - 1] = moving;
    }
}

static uint64_t divide(Evaluation *evaluation, uint8_t op, uint64_t left, uint64_t right)
{
    if (right == 0) {
        cursor_fail(&evaluation->code);
        return 0;
    }
    return op == OP_MOD ? left % right : right == UINT64_MAX ? -left : (uint64_t)((int64_t)left / (int64_t)right);
}

static uint64_t apply_binary(Evaluation *evaluation, uint8_t op)
{
    uint64_t right = evaluation_pop(evaluation);
    uint64_t left = evaluation_pop(evaluation);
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
    case OP_SHRA:
        return (uint64_t)((int64_t)left >> min_u64(right, 63));
    case OP_XOR:
        return left ^ right;
    case OP_DIV:
    case OP_MOD:
        return divide(evaluation, op, left, right);
    case OP_EQ:
        return left == right;
    case OP_NE:
        return left != right;
    case OP_GT:
        return (int64_t)left > (int64_t)right;
    case OP_LE:
        return (int64_t)left <= (int64_t)right;
    case OP_LT:
        return (int64_t)left < (int64_t)right;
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
    } else if (op == OP_DUP || op == OP_OVER || op == OP_PICK) {
        value = pick(evaluation, op == OP_PICK ? cursor_byte(code) : op == OP_OVER);
    } else if (op == OP_ABS || op == OP_NEG || op == OP_NOT) {
        value = evaluation_pop(evaluation);
        value = op == OP_NOT ? ~value : op == OP_NEG || (int64_t)value < 0 ? -value : value;
    } else if (op == OP_PLUS_UCONST) {
        value = evaluation_pop(evaluation) + cursor_uleb128(code);
    } else if (op == EXPRESSION_DEREF) {
        if (!memory->read(memory->context, evaluation_pop(evaluation), &value))
            cursor_fail(code);
    } else {
        value = apply_binary(evaluation, op);
    }
    return value;
}

void evaluation_step(Evaluation *evaluation, uint8_t op, const Registers *registers, const WordReader *memory)
{
    if (op == OP_DROP)
        evaluation_pop(evaluation);
    else if (op == OP_SWAP || op == OP_ROT)
        sink(evaluation, op == OP_SWAP ? 1 : 2);
    else if (op != OP_NOP)
        evaluation_push(evaluation, apply(evaluation, op, registers, memory));
}

Cursor expression_code(const CfiTable *table, CfiLocation location)
{
    Cursor cursor = cursor_from(cursor_over(table->data, table->size), (uint64_t)location.value);
    return cursor_take(&cursor, cursor_uleb128(&cursor));
}

bool expression_evaluate(Cursor code, uint64_t initial, const Registers *registers, const WordReader *memory,
                         uint64_t *result)
{
    Evaluation evaluation = {.code = code, .stack = {initial}, .depth = 1};
    while (cursor_left(&evaluation.code) > 0)
        evaluation_step(&evaluation, cursor_byte(&evaluation.code), registers, memory);
    *result = evaluation_pop(&evaluation);
    return !evaluation.code.failed;
}
