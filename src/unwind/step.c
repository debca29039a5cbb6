#include "unwind/step.h"

static bool locate(const CfiTable *table, CfiLocation where, Address cfa, const Registers *registers,
                   const WordReader *memory, uint64_t *value)
{
    switch ((CfiHow)where.how) {
    case CFI_AT_OFFSET:
        return memory->read(memory->context, cfa + (uint64_t)where.value, value);
    case CFI_IS_OFFSET:
        *value = cfa + (uint64_t)where.value;
        return true;
    case CFI_IN_REGISTER:
        if (!register_known(registers, where.number))
            return false;
        *value = registers->values[where.number] + (uint64_t)where.value;
        return true;
    case CFI_AT_EXPRESSION:
    case CFI_IS_EXPRESSION:
        return expression_evaluate(expression_code(table, where), cfa, registers, memory, value) &&
               (where.how == CFI_IS_EXPRESSION || memory->read(memory->context, *value, value));
    default:
        return false;
    }
}

bool step_by_row(const CfiTable *table, const CfiRow *row, const WordReader *memory, Registers *registers)
{
    Address cfa;
    if (!locate(table, row->cfa, 0, registers, memory, &cfa))
        return false;
    Registers caller = {0};
    register_set(&caller, REGISTER_SP, cfa);
    for (unsigned i = 0; i < REGISTER_COUNT; i++) {
        uint64_t value;
        if (locate(table, row->registers[i], cfa, registers, memory, &value))
            register_set(&caller, i, value);
        else if (row->registers[i].how == CFI_UNCHANGED && (registers->known & CALLEE_SAVED_REGISTERS) >> i & 1)
            register_set(&caller, i, registers->values[i]);
    }
    if (!register_known(&caller, REGISTER_PC))
        return false;
    *registers = caller;
    return true;
}
