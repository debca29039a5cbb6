#include "code/instruction_x86_64.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "code/decoder_x86_64.h"

static Flow flow_of(const ZydisDecodedInstruction *head)
{
    switch (head->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_JUMP;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
        return FLOW_TRAP;
    default:
        return head->meta.category == ZYDIS_CATEGORY_RET ? FLOW_RETURN
               : head->raw.imm[0].is_relative            ? FLOW_BRANCH
                                                         : FLOW_ON;
    }
}

static Reference memory_reference(const Instruction *instruction, const ZydisDecodedInstruction *head,
                                  const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    if (head->raw.disp.size < 32 || memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS)
        return (Reference){0};
    bool is_relative = memory->base == ZYDIS_REGISTER_RIP, is_fixed = is_relative || (!memory->base && !memory->index);
    bool is_float =
        operand->element_type == ZYDIS_ELEMENT_TYPE_FLOAT32 || operand->element_type == ZYDIS_ELEMENT_TYPE_FLOAT64;
    return (Reference){(Address)memory->disp.value + (is_relative ? instruction_end(instruction) : 0),
                       !is_fixed                               ? REFERS_TO_ARRAY
                       : memory->type == ZYDIS_MEMOP_TYPE_AGEN ? REFERS_TO_ADDRESS
                                                               : REFERS_TO_MEMORY,
                       head->raw.disp.offset,
                       head->raw.disp.size / 8,
                       is_relative,
                       (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0,
                       operand->size / 8,
                       is_float ? (uint8_t)(operand->element_size / 8) : 0};
}

static Reference immediate_reference(const Instruction *instruction, const Decoded *decoded)
{
    const struct ZydisDecodedInstructionRawImm_ *field = decoded->head.raw.imm;
    Reference reference = {field->value.u, REFERS_TO_NUMBER, field->offset, field->size / 8,
                           .is_relative = field->is_relative};
    if (field->is_relative) {
        reference.kind = REFERS_TO_TARGET;
        reference.address += instruction_end(instruction);
        return reference;
    }
    bool moves_stack =
        decoded->operands->type == ZYDIS_OPERAND_TYPE_REGISTER && decoded->operands->reg.value == ZYDIS_REGISTER_RSP;
    reference.address = decoded->head.operand_width == 32 ? (uint32_t)reference.address : reference.address;
    return field->size >= 32 && !moves_stack ? reference : (Reference){0};
}

Instruction instruction_decode(Address address, const uint8_t *bytes, size_t size)
{
    Instruction instruction = {address, {bytes[0]}, 1, .flow = FLOW_INVALID};
    Decoded decoded;
    if (!decode_fully(bytes, size, &decoded))
        return instruction;
    instruction.length = decoded.head.length;
    memcpy(instruction.bytes, bytes, instruction.length);
    instruction.flow = flow_of(&decoded.head);
    instruction.is_idle =
        decoded.head.mnemonic == ZYDIS_MNEMONIC_NOP || decoded.head.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
    Reference *references = instruction.references;
    for (size_t i = 0; i < decoded.head.operand_count_visible && !instruction.is_idle; i++)
        if (decoded.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            references[0] = memory_reference(&instruction, &decoded.head, &decoded.operands[i]);
    references[references[0].kind != REFERS_TO_NOTHING] = immediate_reference(&instruction, &decoded);
    return instruction;
}

static void format(const Decoded *decoded, Address address, char *text, size_t capacity)
{
    static const ZydisFormatterProperty unpadded[] = {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                                      ZYDIS_FORMATTER_PROP_DISP_PADDING,
                                                      ZYDIS_FORMATTER_PROP_IMM_PADDING};
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    for (size_t i = 0; i < COUNT_OF(unpadded); i++)
        ZydisFormatterSetProperty(&formatter, unpadded[i], ZYDIS_PADDING_DISABLED);
    ZydisFormatterFormatInstruction(&formatter, &decoded->head, decoded->operands, decoded->head.operand_count_visible,
                                    text, capacity, address, NULL);
}

/* Zydis says "jnbe" where compilers and other tools say "ja". Returns the rest of the text. */
static const char *write_condition(Writer *out, const char *text)
{
    static const char *const starts[] = {"j", "set", "cmov"};
    static const char *const spellings[][2] = {{"z ", "e "},   {"nz ", "ne "}, {"nbe ", "a "},
                                               {"nb ", "ae "}, {"nle ", "g "}, {"nl ", "ge "}};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        const char *condition = text_after(text, starts[i]);
        for (size_t j = 0; condition && j < COUNT_OF(spellings); j++) {
            if (text_after(condition, spellings[j][0])) {
                writer_format(out, "%s%s", starts[i], spellings[j][1]);
                return text_after(condition, spellings[j][0]);
            }
        }
    }
    return text;
}

void instruction_write(Writer *out, const Instruction *instruction, const char *const names[MAX_REFERENCES])
{
    Decoded decoded;
    char text[256] = "(no instruction)";
    if (instruction->flow != FLOW_INVALID && decode_fully(instruction->bytes, instruction->length, &decoded))
        format(&decoded, instruction->address, text, sizeof text);
    const char *rest = write_condition(out, text);
    for (size_t i = 0; i < MAX_REFERENCES; i++) {
        char number[sizeof "0x" + 2 * sizeof(Address)];
        snprintf(number, sizeof number, "0x%lx", instruction->references[i].address);
        const char *found = names[i] ? strstr(rest, number) : NULL;
        if (!found)
            continue;
        writer_bytes(out, rest, (size_t)(found - rest));
        writer_text(out, names[i]);
        rest = found + strlen(number);
    }
    writer_text(out, rest);
}

bool instruction_as_constant(const Instruction *instruction, int32_t value, uint8_t *out)
{
    enum { LENGTH = 7, WIDE = 0x48, HIGH_REGISTER = 4, MOV = 0x8b, LEA = 0x8d, RELATIVE = 5, MOV_CONSTANT = 0xc7 };
    const uint8_t *bytes = instruction->bytes;
    if (instruction->length != LENGTH || (bytes[0] & ~HIGH_REGISTER) != WIDE || (bytes[1] != MOV && bytes[1] != LEA) ||
        (bytes[2] & 0xc7) != RELATIVE)
        return false;
    out[0] = WIDE | (bytes[0] != WIDE);
    out[1] = MOV_CONSTANT;
    out[2] = (uint8_t)(0xc0 | bytes[2] >> 3);
    memcpy(out + 3, &value, sizeof value);
    return true;
}
