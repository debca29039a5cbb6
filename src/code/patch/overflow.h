/* Makes a thread run into the guard of its stack, as endless recursion would. */
#pragma once

#include "code/patch/ledger.h"

typedef struct {
    Address code;   /* that it runs once it is let go */
    Address bottom; /* of its stack, about where it will fault */
} Overflow;

/* Within a moment of moment_hold. The thread's innermost frame is given up, and its callers stay. It refuses a stack
 * that has no guard or limit. */
Error *overflow_provoke(PatchLedger *ledger, SubjectThread *thread, Overflow *overflow);
