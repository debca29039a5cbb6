/* DWARF's stack machine, as far as it needs only registers and memory. That is all that call-frame information uses:
 * in PLTs, signal frames and realigned stacks. */
#pragma once

#include "base/cursor.h"
#include "unwind/cfi.h"

enum { EXPRESSION_DEREF = 0x06, EXPRESSION_BREG0 = 0x70 };

/* Reads one word of the target's memory. */
typedef struct {
    bool (*read)(void *context, Address address, uint64_t *word);
    void *context;
} WordReader;

/* The code of the expression that a location refers to. */
Cursor expression_code(const CfiTable *table, CfiLocation location);

/* Runs `code` with `initial` on its stack. False if it needs a register, memory or operation that is not to be had. */
bool expression_evaluate(Cursor code, uint64_t initial, const Registers *registers, const WordReader *memory,
                         uint64_t *result);

/* For those who know further operations. The code fails when anything goes wrong. */
typedef struct {
    Cursor code;
    uint64_t stack[16];
    unsigned depth;
} Evaluation;

void evaluation_push(Evaluation *evaluation, uint64_t value);
uint64_t evaluation_pop(Evaluation *evaluation);

/* Carries out an operation whose first byte has been read. */
void evaluation_step(Evaluation *evaluation, uint8_t op, const Registers *registers, const WordReader *memory);
