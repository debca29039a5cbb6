#include "diagnose/access.h"

#include <Zydis/Zydis.h>

enum { REGISTER_DI = 5, WIDEST_STORE = 8 };

/* An instruction that both reads and writes, at two places, is a push, a call, a pop or a string move. */
static Access access_of_move(const ZydisDecodedOperand *written, const Registers *registers, Address address)
{
    unsigned base = written->mem.base == ZYDIS_REGISTER_RSP ? REGISTER_SP : REGISTER_DI;
    if ((base == REGISTER_DI && written->mem.base != ZYDIS_REGISTER_RDI) || !register_known(registers, base))
        return ACCESS_UNKNOWN;
    Address destination = registers->values[base] - (base == REGISTER_SP ? WIDEST_STORE : 0);
    return address - destination < WIDEST_STORE ? ACCESS_WRITE : ACCESS_READ;
}

Access access_of_instruction(const uint8_t *code, size_t size, const Registers *registers, Address address)
{
    if (address == registers->values[REGISTER_PC])
        return ACCESS_CALL;
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &instruction, operands)))
        return ACCESS_UNKNOWN;
    const ZydisDecodedOperand *read = NULL, *written = NULL;
    for (const ZydisDecodedOperand *operand = operands; operand < operands + instruction.operand_count; operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN)
            *(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? &written : &read) = operand;
    if (!read || !written)
        return written ? ACCESS_WRITE : read ? ACCESS_READ : ACCESS_UNKNOWN;
    return access_of_move(written, registers, address);
}

bool registers_before_call(const Scene *scene, Registers *registers)
{
    Address next = 0;
    target_read(scene->target, registers->values[REGISTER_SP], &next, sizeof next);
    const Mapping *mapping = mappings_find(&scene->mappings, next);
    uint64_t code;
    if (!sp_is_at_entry(registers->values[REGISTER_SP]) || !mapping || !mapping->executable ||
        (scene_read(scene, next - sizeof code, &code, sizeof code) == sizeof code && !code_ends_in_call(code)))
        return false;
    registers->values[REGISTER_SP] += sizeof next;
    registers->values[REGISTER_PC] = next - 1;
    return true;
}

bool is_breakpoint(uint8_t byte)
{
    return byte == 0xcc;
}
