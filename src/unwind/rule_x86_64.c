#include "unwind/rule_x86_64.h"

#include "unwind/expression.h"

static bool fits_offset(int64_t offset)
{
    return offset > 0 && (offset & ~(int64_t)RULE_OFFSET_MASK) == 0;
}

/* Matches an expression that is bp plus a constant, followed by one dereference if `dereferenced`. */
static bool is_bp_relative(Cursor code, bool dereferenced, int64_t *offset)
{
    if (cursor_byte(&code) != EXPRESSION_BREG0 + REGISTER_BP)
        return false;
    *offset = cursor_sleb128(&code);
    return (!dereferenced || cursor_byte(&code) == EXPRESSION_DEREF) && !code.failed && cursor_left(&code) == 0;
}

/* GCC's frame for a function that both realigns its stack and sizes it at run time. */
static Rule realigned_rule(const CfiTable *table, const CfiRow *row)
{
    CfiLocation bp = row->registers[REGISTER_BP];
    int64_t sp_slot, bp_slot;
    if (bp.how == CFI_AT_EXPRESSION && is_bp_relative(expression_code(table, bp), false, &bp_slot) && bp_slot == 0 &&
        is_bp_relative(expression_code(table, row->cfa), true, &sp_slot) && sp_slot > INT32_MIN &&
        fits_offset(-sp_slot))
        return (Rule)-sp_slot | RULE_REALIGNED;
    return RULE_NEEDS_ROW;
}

Rule rule_from_row(const CfiTable *table, const CfiRow *row)
{
    CfiLocation cfa = row->cfa, pc = row->registers[REGISTER_PC], bp = row->registers[REGISTER_BP];
    if (pc.how == CFI_UNDEFINED)
        return RULE_OUTERMOST;
    if (row->signal_frame || pc.how != CFI_AT_OFFSET || pc.value != -8 ||
        row->registers[REGISTER_SP].how != CFI_UNCHANGED)
        return RULE_NEEDS_ROW;
    if (cfa.how == CFI_IS_EXPRESSION)
        return realigned_rule(table, row);
    if ((cfa.number != REGISTER_SP && cfa.number != REGISTER_BP) || !fits_offset(cfa.value))
        return RULE_NEEDS_ROW;

    Rule rule = (Rule)cfa.value | (cfa.number == REGISTER_BP ? RULE_FROM_BP : 0);
    if (bp.how == CFI_UNCHANGED)
        return rule;
    int64_t below = -(int64_t)bp.value;
    if (bp.how != CFI_AT_OFFSET || !fits_offset(below) || below / 8 > UINT8_MAX)
        return RULE_NEEDS_ROW;
    return rule | RULE_RESTORES_BP | (Rule)(below / 8) << RULE_BP_SLOT_SHIFT;
}

void rules_drop_unused_restores(Rule *rules, size_t count)
{
    bool bp_needed = false;
    while (count-- > 0) {
        Rule rule = rules[count];
        if (!bp_needed)
            rules[count] = rule & (RULE_OFFSET_MASK | RULE_FROM_BP | RULE_REALIGNED);
        if (rule & (RULE_FROM_BP | RULE_REALIGNED))
            bp_needed = true;
        else if (rule & RULE_RESTORES_BP)
            bp_needed = false;
    }
}

/* No call leaves a red zone between its return address and its caller's stack. The frame keeps only bp. After a
 * stack overflow it lies on a spare stack, where its description is wrong; bx has the stack pointer in either case. */
void recognize_fault_frame(CfiRow *row)
{
    CfiLocation cfa = row->cfa, pc = row->registers[REGISTER_PC];
    if (pc.how != CFI_AT_OFFSET || (pc.value != -(RED_ZONE_BYTES + 8) && pc.value != -(RED_ZONE_BYTES + 16)) ||
        cfa.how != CFI_IN_REGISTER || cfa.number != REGISTER_SP || cfa.value + pc.value != 8)
        return;
    row->signal_frame = true;
    row->registers[REGISTER_SP] = (CfiLocation){.how = CFI_IN_REGISTER, .number = REGISTER_BX};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (i != REGISTER_PC && i != REGISTER_SP && i != REGISTER_BP)
            row->registers[i].how = CFI_UNDEFINED;
}
