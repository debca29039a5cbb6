/* As much of the registers' values at one instruction as it takes to recognize a switch. */
#pragma once

#include "code/instruction_x86_64.h"

enum { GENERAL_REGISTERS = 16 };

typedef enum { KNOWN_NOTHING, KNOWN_NUMBER, KNOWN_ENTRY } KnownKind;

typedef struct {
    Address table;   /* of an entry */
    uint64_t number; /* the value; or what has been added to the entry */
    uint32_t count;  /* the value, or the entry's index, is below this; 0 if that is not known */
    uint8_t kind;
    uint8_t size; /* of an entry; or what a value with a count has been multiplied by */
    bool is_signed;
    uint8_t twin; /* 1 + the register that it is a copy of, or 0 */
} Known;

/* A register, or a word of memory. */
typedef struct {
    uint64_t key; /* 0: none */
    uint32_t registers;
    uint32_t limit;
} Bound;

/* All zeros is to know nothing. */
typedef struct {
    Known registers[GENERAL_REGISTERS];
    Bound compared; /* what the flags are about */
    Bound memory;
} Knowledge;

void knowledge_step(Knowledge *knowledge, const Instruction *instruction);

/* After a conditional jump. */
void knowledge_branch(Knowledge *knowledge, const Instruction *branch, bool is_taken);

/* Keeps what holds for both. Returns whether that is less than before. */
bool knowledge_join(Knowledge *knowledge, const Knowledge *other);

/* Of an indirect jump. */
Known knowledge_target(const Knowledge *knowledge, const Instruction *jump);
