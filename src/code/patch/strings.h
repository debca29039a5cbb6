/* Works out how one function can be made to use another text in place of a literal. */
#pragma once

#include "code/patch/lengths.h"

typedef struct {
    const char *old_text;
    const char *new_text;
    LengthChoice choice;
    bool is_forced; /* the text is no format, and fits wherever it is copied */
} StringOrder;

/* Within a moment of moment_hold. It stores the new text and fills `edits`, but changes no code. Of a managed method it
 * takes every body. What the patch may miss is added to `notes`. */
Error *string_plan(PatchLedger *ledger, const Function *function, const StringOrder *order, EditList *edits,
                   TextList *notes);
