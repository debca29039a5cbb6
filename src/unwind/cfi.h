/* Reads call-frame information (.eh_frame, found through .eh_frame_hdr). Async-signal-safe; the input is untrusted. */
#pragma once

#include "unwind/registers_x86_64.h"

/* A module's bytes, covering both sections. */
typedef struct {
    const uint8_t *data;
    size_t size;
    Address address; /* of data[0] in the target */
    Address header;  /* of .eh_frame_hdr in the target */
} CfiTable;

typedef enum {
    CFI_UNCHANGED,
    CFI_UNDEFINED,
    CFI_AT_OFFSET,     /* saved at CFA + value */
    CFI_IS_OFFSET,     /* equal to CFA + value */
    CFI_IN_REGISTER,   /* equal to register `number` + value */
    CFI_AT_EXPRESSION, /* saved at the result of the expression that is `value` bytes into the table */
    CFI_IS_EXPRESSION,
} CfiHow;

typedef struct {
    int64_t value : 48;
    uint8_t how;
    uint8_t number;
} CfiLocation;

/* Where the caller's registers are at one instruction. The CFA is the stack pointer from before the call. */
typedef struct {
    CfiLocation cfa;
    CfiLocation registers[REGISTER_COUNT];
    bool signal_frame; /* the caller was interrupted: its pc is exact, not a return address */
} CfiRow;

/* Finds the row for the instruction that contains `pc`. False if there is none or the table is damaged. */
bool cfi_find_row(const CfiTable *table, Address pc, CfiRow *row);

/* For a module without .eh_frame_hdr, as gcc links static programs. Gives the code that the entry at `*address`
 * describes, which is empty for a common one, and moves on to the next; `*address` becomes 0 at the end. */
Range cfi_next_entry(const CfiTable *table, Address *address);

/* The code of the function, or part of one, that contains `pc`. Empty if there is none. */
Range cfi_find_function(const CfiTable *table, Address pc);

/* For each stretch of that code from which an exception leads to a catch or a clean-up, as gcc's tables have it. */
typedef void LandingVisitor(void *context, Range calls, Address landing);
void cfi_each_landing(const CfiTable *table, Address pc, LandingVisitor *visit, void *context);
