#include "stacks/frame_size.h"

#include <Zydis/Zydis.h>
#include <stdlib.h>

#include "base/memory.h"

enum { WORD = sizeof(Address), UNSEEN = 0 };

typedef struct {
    const uint8_t *code;
    size_t size;
    ZydisDecoder decoder;
    int32_t *heights;   /* the frame's size before each instruction */
    int32_t at_pointer; /* where the frame pointer was set */
    int32_t at_switch;  /* at the jumps through a table */
    bool failed;
    VECTOR(size_t) pending;
} Study;

typedef struct {
    ZydisDecodedInstruction facts;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} Instruction;

static bool decode(const Study *study, size_t offset, Instruction *instruction)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&study->decoder, study->code + offset, study->size - offset,
                                               &instruction->facts, instruction->operands));
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) == name;
}

static bool writes_stack_pointer(const Instruction *instruction)
{
    for (size_t i = 0; i < instruction->facts.operand_count; i++)
        if (is_register(&instruction->operands[i], ZYDIS_REGISTER_RSP) &&
            (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            return true;
    return false;
}

/* 0 if it cannot be known. */
static int64_t height_after(const Study *study, const Instruction *instruction, int64_t height)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    bool constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    switch (writes_stack_pointer(instruction) ? instruction->facts.mnemonic : ZYDIS_MNEMONIC_NOP) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_RET:
        return height;
    case ZYDIS_MNEMONIC_PUSH:
        return height + instruction->facts.operand_width / 8;
    case ZYDIS_MNEMONIC_POP:
        return is_register(instruction->operands, ZYDIS_REGISTER_RSP) ? 0
                                                                      : height - instruction->facts.operand_width / 8;
    case ZYDIS_MNEMONIC_SUB:
        return constant ? height + source->imm.value.s : 0;
    case ZYDIS_MNEMONIC_ADD:
        return constant ? height - source->imm.value.s : 0;
    case ZYDIS_MNEMONIC_LEAVE:
        return study->at_pointer ? study->at_pointer - WORD : 0;
    case ZYDIS_MNEMONIC_MOV:
        return is_register(source, ZYDIS_REGISTER_RBP) ? study->at_pointer : 0;
    case ZYDIS_MNEMONIC_LEA:
        if (source->mem.index != ZYDIS_REGISTER_NONE)
            return 0;
        return source->mem.base == ZYDIS_REGISTER_RSP ? height - source->mem.disp.value
               : source->mem.base == ZYDIS_REGISTER_RBP && study->at_pointer
                   ? study->at_pointer - source->mem.disp.value
                   : 0;
    default:
        return 0;
    }
}

/* Two ways to one instruction with different sizes mean a conditional alloca, or a loop that probes the stack. */
static void reach(Study *study, size_t offset, int64_t height)
{
    if (offset >= study->size)
        return;
    study->failed |= study->heights[offset] != UNSEEN && study->heights[offset] != height;
    if (study->heights[offset] == UNSEEN)
        *VECTOR_ADD(&study->pending) = offset;
    study->heights[offset] = (int32_t)height;
}

static void agree(Study *study, int32_t *known, int32_t height)
{
    study->failed |= *known && *known != height;
    *known = height;
}

static void follow(Study *study, size_t offset)
{
    Instruction instruction;
    int64_t height =
        decode(study, offset, &instruction) ? height_after(study, &instruction, study->heights[offset]) : 0;
    if ((study->failed |= height < WORD || height > INT32_MAX))
        return;
    const ZydisDecodedOperand *operands = instruction.operands;
    ZydisMnemonic mnemonic = instruction.facts.mnemonic;
    size_t next = offset + instruction.facts.length;
    if (mnemonic == ZYDIS_MNEMONIC_MOV && is_register(&operands[0], ZYDIS_REGISTER_RBP) &&
        is_register(&operands[1], ZYDIS_REGISTER_RSP))
        agree(study, &study->at_pointer, (int32_t)height);
    bool jumps = mnemonic == ZYDIS_MNEMONIC_JMP || instruction.facts.meta.category == ZYDIS_CATEGORY_COND_BR;
    if (jumps && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        reach(study, next + operands[0].imm.value.u, height);
    else if (jumps && height > WORD) /* or else it is a tail call */
        agree(study, &study->at_switch, (int32_t)height);
    if (mnemonic != ZYDIS_MNEMONIC_JMP && mnemonic != ZYDIS_MNEMONIC_RET && mnemonic != ZYDIS_MNEMONIC_UD2)
        reach(study, next, height);
}

static void follow_all(Study *study)
{
    while (study->pending.count > 0 && !study->failed)
        follow(study, study->pending.items[--study->pending.count]);
}

/* What no direct jump leads to are the cases of a switch, exception handlers and padding. Cases must fit in with the
 * rest; and without a switch, it must at least not change the stack by unknown amounts. */
static void follow_the_rest(Study *study)
{
    Instruction instruction;
    for (size_t offset = 0; offset < study->size && !(study->failed |= !decode(study, offset, &instruction));
         offset += instruction.facts.length) {
        if (study->heights[offset] != UNSEEN || instruction.facts.mnemonic == ZYDIS_MNEMONIC_NOP ||
            instruction.facts.mnemonic == ZYDIS_MNEMONIC_INT3)
            continue;
        if (study->at_switch)
            reach(study, offset, study->at_switch);
        else
            study->failed = height_after(study, &instruction, INT32_MAX) == 0;
        follow_all(study);
    }
}

size_t frame_size_at(const uint8_t *code, size_t size, size_t offset)
{
    if (offset > size)
        return 0;
    AUTO_FREE int32_t *heights = allocate(size + 1, sizeof *heights);
    Study study = {.code = code, .size = size, .heights = heights};
    ZydisDecoderInit(&study.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    reach(&study, 0, WORD);
    follow_all(&study);
    follow_the_rest(&study);
    free(study.pending.items);
    return study.failed ? 0 : (size_t)heights[offset];
}
