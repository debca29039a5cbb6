/* What one instruction does to the general registers, as far as it takes to follow a value through them. Registers go
 * by their DWARF numbers, and a set has a bit for each. */
#pragma once

#include "code/instruction_x86_64.h"

typedef enum {
    EFFECT_OTHER,
    EFFECT_COPY,    /* of the register that it reads, or of an address */
    EFFECT_CHOICE,  /* a conditional copy */
    EFFECT_NUMBER,  /* it puts `number` into a register */
    EFFECT_LOAD,    /* of a whole word */
    EFFECT_STORE,   /* of what it reads, or of `number`, into memory or a vector register */
    EFFECT_COMPARE, /* of what it reads with `number` or other registers */
} EffectKind;

typedef struct {
    EffectKind kind;
    uint32_t reads; /* as values */
    uint32_t bases; /* to form an address */
    uint32_t writes;
    bool has_number;
    int64_t number;
    int64_t offset; /* of its memory operand; INT64_MAX if that has an index */
} Effect;

enum { ARGUMENT_REGISTERS = 0x336, RESULT_REGISTERS = 0x3, ARGUMENT_COUNT = 6 };

Effect effect_of(const Instruction *instruction);

/* The register of a call's argument, as a set. */
uint32_t argument_register(unsigned position);

/* Writes the instruction with another value for one of its references. False if the field cannot hold it. */
bool instruction_with(const Instruction *instruction, const Reference *reference, uint64_t value,
                      uint8_t bytes[MAX_INSTRUCTION_BYTES]);
