#include "code/patch/effect_x86_64.h"

#include <string.h>

#include "code/decoder_x86_64.h"
#include "unwind/registers_x86_64.h"

static uint32_t set_of(ZydisRegister name)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    unsigned place = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) - ZYDIS_REGISTER_RAX;
    return place < COUNT_OF(numbers) ? 1U << numbers[place] & ~(1U << REGISTER_SP) : 0;
}

static void add_operand(Effect *effect, const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        effect->reads |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? set_of(operand->reg.value) : 0;
        effect->writes |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? set_of(operand->reg.value) : 0;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        effect->bases |= set_of(operand->mem.base) | set_of(operand->mem.index);
        if (operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN)
            effect->offset = operand->mem.index ? INT64_MAX : operand->mem.disp.value;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !operand->imm.is_relative) {
        effect->has_number = true;
        effect->number = operand->imm.value.s;
    }
}

static EffectKind kind_of_move(const ZydisDecodedOperand *to, const ZydisDecodedOperand *from)
{
    if (to->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return EFFECT_STORE;
    if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return to->size == 64 ? EFFECT_LOAD : EFFECT_OTHER;
    return to->size < 32 ? EFFECT_OTHER : from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? EFFECT_NUMBER : EFFECT_COPY;
}

static EffectKind kind_of(const Decoded *decoded, const Effect *effect)
{
    switch (decoded->head.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        return kind_of_move(&decoded->operands[0], &decoded->operands[1]);
    case ZYDIS_MNEMONIC_LEA:
        return !effect->bases || effect->offset == 0 ? EFFECT_COPY : EFFECT_OTHER;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_MOVQ:
    case ZYDIS_MNEMONIC_VMOVQ:
    case ZYDIS_MNEMONIC_PINSRQ:
    case ZYDIS_MNEMONIC_VPINSRQ:
        return EFFECT_STORE;
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST:
        return EFFECT_COMPARE;
    default:
        return decoded->head.meta.category == ZYDIS_CATEGORY_CMOV ? EFFECT_CHOICE : EFFECT_OTHER;
    }
}

static bool ignores_operands(const Decoded *decoded)
{
    ZydisMnemonic name = decoded->head.mnemonic;
    const ZydisDecodedOperand *operands = decoded->operands;
    return (name == ZYDIS_MNEMONIC_XOR || name == ZYDIS_MNEMONIC_SUB || name == ZYDIS_MNEMONIC_SBB) &&
           operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER && operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[0].reg.value == operands[1].reg.value;
}

Effect effect_of(const Instruction *instruction)
{
    Effect effect = {0};
    Decoded decoded;
    if (instruction->is_idle || instruction->flow == FLOW_INVALID ||
        !decode_fully(instruction->bytes, instruction->length, &decoded))
        return effect;
    for (size_t i = 0; i < decoded.head.operand_count; i++)
        add_operand(&effect, &decoded.operands[i]);
    effect.kind = kind_of(&decoded, &effect);
    effect.reads = ignores_operands(&decoded) ? 0 : effect.reads;
    if (effect.kind == EFFECT_COPY && effect.bases) {
        effect.reads = effect.bases;
        effect.bases = 0;
    }
    if (instruction->flow == FLOW_CALL)
        effect.writes = ~(uint32_t)CALLEE_SAVED_REGISTERS;
    return effect;
}

uint32_t argument_register(unsigned position)
{
    static const uint8_t numbers[ARGUMENT_COUNT] = {5, 4, 1, 2, 8, 9};
    return 1U << numbers[position];
}

bool instruction_with(const Instruction *instruction, const Reference *reference, uint64_t value,
                      uint8_t bytes[MAX_INSTRUCTION_BYTES])
{
    int64_t field = (int64_t)(value - (reference->is_relative ? instruction_end(instruction) : 0));
    memcpy(bytes, instruction->bytes, instruction->length);
    memcpy(bytes + reference->place, &field, reference->size);
    return reference->size == sizeof field || (field == (int32_t)field && (reference->is_relative || field >= 0));
}
