/* A row of call-frame information in 32 bits. A rule tracks only sp, bp and pc, which is enough for almost any frame of
 * compiled code. The return address is always the word below the caller's sp. */
#pragma once

#include "unwind/cfi.h"

typedef uint32_t Rule;

/* A rule with no flags is just the number to add to sp. */
enum {
    RULE_FROM_BP = 1,     /* the caller's sp is bp + offset */
    RULE_RESTORES_BP = 2, /* the caller's bp is saved below its sp, by as many words as the top byte says */
    RULE_REALIGNED = 4,   /* the caller's sp is saved at bp - offset, and its bp at bp */
    RULE_FLAGS = 7,
    RULE_OFFSET_MASK = 0xfffff8,
    RULE_BP_SLOT_SHIFT = 24,

    RULE_FRAME_POINTER = 2 << RULE_BP_SLOT_SHIFT | 16 | RULE_FROM_BP | RULE_RESTORES_BP,

    /* These take no step. All their flags are set, as in no real rule. */
    RULE_OUTERMOST = 0x08 | RULE_FLAGS,
    RULE_NEEDS_ROW = 0x10 | RULE_FLAGS,   /* use step_by_row */
    RULE_UNKNOWN = 0x18 | RULE_FLAGS,     /* the code has no call-frame information */
    RULE_NOT_A_FRAME = 0x20 | RULE_FLAGS, /* nothing was called from here */
};

/* A frame pointer further than this above sp is taken for garbage. */
enum { RULE_MAX_FRAME = 64 * MIB };

Rule rule_from_row(const CfiTable *table, const CfiRow *row);

ALWAYS_INLINE bool rule_steps(Rule rule)
{
    return (rule & RULE_FLAGS) != RULE_FLAGS;
}

/* Makes sp and bp the caller's. `load` yields zero for unreadable memory. False if they make no sense. */
ALWAYS_INLINE bool rule_apply(Rule rule, Address *sp, Address *bp, uint64_t (*load)(Address))
{
    Address offset = rule & RULE_OFFSET_MASK, caller_sp = *sp + offset;
    if (rule & (RULE_FROM_BP | RULE_REALIGNED)) {
        if (*bp - *sp > RULE_MAX_FRAME)
            return false;
        caller_sp = *bp + offset;
        if (unlikely(rule & RULE_REALIGNED)) {
            caller_sp = load(*bp - offset);
            *bp = load(*bp);
            if (caller_sp - *sp - 1 > RULE_MAX_FRAME)
                return false;
        }
    }
    if (rule & RULE_RESTORES_BP)
        *bp = load(caller_sp - 8 * (Address)(rule >> RULE_BP_SLOT_SHIFT));
    *sp = caller_sp;
    return true;
}

/* Simplifies the rules of a whole stack, innermost first, so that they restore bp only where a later one uses it. */
void rules_drop_unused_restores(Rule *rules, size_t count);

/* .NET handles a fault under a frame that it makes up and does not mark as a signal's. If `row` is of that frame, this
 * marks it. */
void recognize_fault_frame(CfiRow *row);
