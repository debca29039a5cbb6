/* One machine instruction: how long it is, where control goes from it, and which addresses it holds. */
#pragma once

#include "base/writer.h"

enum { MAX_INSTRUCTION_BYTES = 15, MAX_REFERENCES = 2, BREAKPOINT_BYTE = 0xcc, LOCK_PREFIX = 0xf0 };

typedef enum {
    FLOW_ON,
    FLOW_CALL,
    FLOW_JUMP,
    FLOW_BRANCH, /* a conditional jump */
    FLOW_RETURN,
    FLOW_TRAP,   /* ud2, hlt or int3 */
    FLOW_INVALID /* these bytes are no instruction */
} Flow;

typedef enum {
    REFERS_TO_NOTHING,
    REFERS_TO_TARGET,  /* of a direct jump or call */
    REFERS_TO_ADDRESS, /* lea */
    REFERS_TO_MEMORY,  /* which it reads or writes, or jumps or calls through */
    REFERS_TO_ARRAY,   /* a displacement to which a register is added; it may be a mere offset */
    REFERS_TO_NUMBER   /* an immediate of four or eight bytes; it may be a mere number */
} ReferenceKind;

typedef struct {
    Address address;
    ReferenceKind kind;
    uint8_t place;    /* of its field within the instruction */
    uint8_t size;     /* of that field */
    bool is_relative; /* the field counts from the end of the instruction */
    bool is_written;
    uint16_t width;      /* how many bytes of memory are used */
    uint8_t float_width; /* of each number there, if they are floating point */
} Reference;

typedef struct {
    Address address;
    uint8_t bytes[MAX_INSTRUCTION_BYTES];
    uint8_t length;
    Flow flow;
    bool is_idle;                         /* a nop of any length, or endbr64 */
    Reference references[MAX_REFERENCES]; /* a memory operand comes before an immediate */
} Instruction;

/* `size` is at least 1. What is no instruction has FLOW_INVALID and a length of 1. */
Instruction instruction_decode(Address address, const uint8_t *bytes, size_t size);

static inline Address instruction_end(const Instruction *instruction)
{
    return instruction->address + instruction->length;
}

/* Whether the next instruction can follow it, as far as the processor is concerned. */
static inline bool instruction_goes_on(const Instruction *instruction)
{
    return instruction->flow == FLOW_ON || instruction->flow == FLOW_CALL || instruction->flow == FLOW_BRANCH;
}

/* Of a direct jump or call; otherwise 0. */
static inline Address instruction_target(const Instruction *instruction)
{
    return instruction->references->kind == REFERS_TO_TARGET ? instruction->references->address : 0;
}

/* Whether it jumps to where a register or a table says, and not to a fixed address or through a fixed slot. */
static inline bool instruction_is_computed_jump(const Instruction *instruction)
{
    ReferenceKind kind = instruction->references->kind;
    return instruction->flow == FLOW_JUMP && kind != REFERS_TO_TARGET && kind != REFERS_TO_MEMORY;
}

/* endbr64 */
static inline bool instruction_is_landing_pad(const Instruction *instruction)
{
    return instruction->is_idle && instruction->bytes[0] == 0xf3;
}

/* In Intel's syntax. Each of `names` that is not NULL stands in for the address of that reference. */
void instruction_write(Writer *out, const Instruction *instruction, const char *const names[MAX_REFERENCES]);

/* For a load of a register from, or with, a relative address: makes one of the same length that gives it `value`.
 * False for any other instruction. */
bool instruction_as_constant(const Instruction *instruction, int32_t value, uint8_t *out);
