#include "code/knowledge_x86_64.h"

#include <string.h>

#include "base/hash.h"
#include "code/decoder_x86_64.h"

/* Registers are numbered as instructions encode them. */
enum { NO_REGISTER = GENERAL_REGISTERS, CLOBBERED_BY_CALLS = 0x0fc7, MAX_COUNT = 64 * KIB };

static unsigned number_of(ZydisRegister name)
{
    unsigned number = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) - ZYDIS_REGISTER_RAX;
    return (unsigned)min_u64(number, NO_REGISTER);
}

static unsigned register_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value) : NO_REGISTER;
}

static Known held_by(const Knowledge *knowledge, unsigned number)
{
    return number < NO_REGISTER ? knowledge->registers[number] : (Known){0};
}

static Bound place_of(const Instruction *instruction, const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return (Bound){register_of(operand) < NO_REGISTER, .registers = 1U << register_of(operand)};
    uint64_t offset =
        memory->base == ZYDIS_REGISTER_RIP ? instruction->references->address : (uint64_t)memory->disp.value;
    uint64_t key = hash_word(hash_word(hash_word(memory->base, offset), memory->index), memory->scale);
    return (Bound){key | 2, .registers = 1U << number_of(memory->base) | 1U << number_of(memory->index)};
}

static Known load(const Knowledge *knowledge, const Instruction *instruction, const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    if (place_of(instruction, operand).key == knowledge->memory.key)
        return (Known){.count = knowledge->memory.limit};
    Known base = memory->base ? held_by(knowledge, number_of(memory->base)) : (Known){.kind = KNOWN_NUMBER};
    Known index = held_by(knowledge, number_of(memory->index));
    bool is_swapped = memory->scale == 1 && index.kind == KNOWN_NUMBER && base.kind != KNOWN_NUMBER;
    Known table = is_swapped ? index : base;
    index = is_swapped ? base : index;
    unsigned size = operand->size / 8,
             stride = memory->scale * (index.kind == KNOWN_NOTHING && index.size ? index.size : 1U);
    if (table.kind != KNOWN_NUMBER || !memory->index || (size != 4 && size != 8) || stride != size)
        return (Known){0};
    return (Known){table.number + (uint64_t)memory->disp.value, .count = index.kind == KNOWN_NOTHING ? index.count : 0,
                   .kind = KNOWN_ENTRY, .size = (uint8_t)size};
}

static Known value_of(const Knowledge *knowledge, const Instruction *instruction, const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (Known){.number = operand->imm.value.u, .kind = KNOWN_NUMBER};
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return load(knowledge, instruction, operand);
    Known value = held_by(knowledge, register_of(operand));
    value.twin = register_of(operand) < NO_REGISTER ? (uint8_t)(register_of(operand) + 1) : 0;
    return value;
}

static Known sum(Known a, Known b)
{
    Known entry = a.kind == KNOWN_ENTRY ? a : b, number = a.kind == KNOWN_ENTRY ? b : a;
    entry.number += number.number;
    entry.twin = 0;
    return entry.kind == KNOWN_ENTRY && number.kind == KNOWN_NUMBER ? entry : (Known){0};
}

static Known address_of(const Knowledge *knowledge, const Instruction *instruction,
                        const ZydisDecodedOperandMem *memory)
{
    Known base = held_by(knowledge, number_of(memory->base)), index = held_by(knowledge, number_of(memory->index));
    if (instruction->references->kind == REFERS_TO_ADDRESS)
        return (Known){.number = instruction->references->address, .kind = KNOWN_NUMBER};
    if (!memory->base && !memory->disp.value)
        return (Known){.count = index.kind == KNOWN_NOTHING && !index.size ? index.count : 0, .size = memory->scale};
    return memory->scale == 1 && !memory->disp.value ? sum(base, index) : (Known){0};
}

static Known result_of(const Knowledge *knowledge, const Instruction *instruction, const Decoded *decoded)
{
    const ZydisDecodedOperand *target = &decoded->operands[0], *source = &decoded->operands[1];
    switch (decoded->head.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
        return target->size >= 32 ? value_of(knowledge, instruction, source) : (Known){0};
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE: {
        Known value = value_of(knowledge, instruction, source);
        value.is_signed = value.kind == KNOWN_ENTRY;
        return value;
    }
    case ZYDIS_MNEMONIC_LEA:
        return address_of(knowledge, instruction, &source->mem);
    case ZYDIS_MNEMONIC_ADD:
        return sum(value_of(knowledge, instruction, target), value_of(knowledge, instruction, source));
    default:
        return (Known){0};
    }
}

static void forget(Knowledge *knowledge, uint32_t registers)
{
    registers &= (1U << GENERAL_REGISTERS) - 1;
    for (unsigned i = 0; i < GENERAL_REGISTERS; i++) {
        Known *known = &knowledge->registers[i];
        if (registers >> i & 1)
            *known = (Known){0};
        else if (known->twin && (registers >> (known->twin - 1) & 1))
            known->twin = 0;
    }
    if (knowledge->compared.registers & registers)
        knowledge->compared = (Bound){0};
    if (knowledge->memory.registers & registers)
        knowledge->memory = (Bound){0};
}

void knowledge_step(Knowledge *knowledge, const Instruction *instruction)
{
    Decoded decoded;
    if (instruction->is_idle || !decode_fully(instruction->bytes, instruction->length, &decoded))
        return;
    const ZydisDecodedOperand *first = decoded.operands, *second = first + 1;
    Known result = result_of(knowledge, instruction, &decoded);
    uint32_t written = instruction->flow == FLOW_CALL ? CLOBBERED_BY_CALLS : 0;
    for (const ZydisDecodedOperand *operand = first; operand < first + decoded.head.operand_count; operand++) {
        if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        written |= 1U << register_of(operand);
        if (instruction->flow == FLOW_CALL || place_of(instruction, operand).key == knowledge->memory.key)
            knowledge->memory = (Bound){0};
    }
    forget(knowledge, written);
    unsigned target = decoded.head.operand_count ? register_of(first) : NO_REGISTER;
    if (target < NO_REGISTER && (written >> target & 1)) {
        result.twin = result.twin == target + 1 ? 0 : result.twin;
        knowledge->registers[target] = result;
    }
    if (instruction->flow == FLOW_CALL ||
        (decoded.head.cpu_flags && (decoded.head.cpu_flags->modified | decoded.head.cpu_flags->set_0)))
        knowledge->compared = (Bound){0};
    if (decoded.head.mnemonic == ZYDIS_MNEMONIC_CMP && second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        uint64_t limit = first->size == 8 ? (uint8_t)second->imm.value.u : second->imm.value.u;
        knowledge->compared = limit < MAX_COUNT ? place_of(instruction, first) : (Bound){0};
        knowledge->compared.limit = knowledge->compared.key ? (uint32_t)limit : 0;
    }
}

static void bound_register(Knowledge *knowledge, unsigned number, uint32_t count)
{
    unsigned origin = knowledge->registers[number].twin;
    for (unsigned i = 0; i < GENERAL_REGISTERS; i++) {
        Known *known = &knowledge->registers[i];
        if (i == number || known->twin == number + 1 || (origin && (i + 1 == origin || known->twin == origin)))
            *known = (Known){.count = count, .twin = known->twin};
    }
}

void knowledge_branch(Knowledge *knowledge, const Instruction *branch, bool is_taken)
{
    Decoded decoded;
    Bound bound = knowledge->compared;
    if (!bound.key || !decode_fully(branch->bytes, branch->length, &decoded))
        return;
    ZydisMnemonic name = decoded.head.mnemonic;
    if (name == (is_taken ? ZYDIS_MNEMONIC_JBE : ZYDIS_MNEMONIC_JNBE))
        bound.limit++;
    else if (name != (is_taken ? ZYDIS_MNEMONIC_JB : ZYDIS_MNEMONIC_JNB))
        return;
    if (bound.key == 1)
        bound_register(knowledge, log2_floor(bound.registers), bound.limit);
    else
        knowledge->memory = bound;
}

static Known join_known(Known a, Known b)
{
    if (a.kind != b.kind || a.table != b.table || a.number != b.number || a.size != b.size ||
        a.is_signed != b.is_signed)
        return (Known){.twin = a.twin == b.twin ? a.twin : 0};
    a.count = a.count && b.count ? (uint32_t)max_u64(a.count, b.count) : 0;
    a.twin = a.twin == b.twin ? a.twin : 0;
    return a;
}

static Bound join_bound(Bound a, Bound b)
{
    return a.key == b.key && a.registers == b.registers && a.limit == b.limit ? a : (Bound){0};
}

bool knowledge_join(Knowledge *knowledge, const Knowledge *other)
{
    Knowledge before = *knowledge;
    for (unsigned i = 0; i < GENERAL_REGISTERS; i++)
        knowledge->registers[i] = join_known(knowledge->registers[i], other->registers[i]);
    knowledge->compared = join_bound(knowledge->compared, other->compared);
    knowledge->memory = join_bound(knowledge->memory, other->memory);
    return memcmp(&before, knowledge, sizeof before) != 0;
}

Known knowledge_target(const Knowledge *knowledge, const Instruction *jump)
{
    Decoded decoded;
    return decode_fully(jump->bytes, jump->length, &decoded) ? value_of(knowledge, jump, decoded.operands) : (Known){0};
}
