/* Works out how a native function can be made to return at once. */
#pragma once

#include "code/function.h"
#include "code/patch/ledger.h"

typedef enum { RESULT_NONE, RESULT_INTEGER, RESULT_FLOAT } ResultKind;

typedef struct {
    ResultKind kind;
    uint64_t bits;
} Result;

/* Within a moment of moment_hold. It appends an edit, but changes no code. */
Error *stub_plan(PatchLedger *ledger, const Function *function, Result result, EditList *edits);
