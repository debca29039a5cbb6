/* Makes and undoes patches, within a moment of moment_hold. The writes come in an order in which the code is sound
 * after each, and the ledger knows of a patch before any and until after all, so we may be killed at any point. */
#pragma once

#include "code/patch/ledger.h"
#include "code/patch/moment.h"

/* A register in which a running call of the function had the pointer, and which was changed with the code. */
typedef struct {
    RegisterHome home;
    uint64_t from;
    uint64_t to;
} Swap;

typedef VECTOR(Swap) SwapList;

/* Both fill `swaps`, whose items the caller frees, and add what they miss to `notes`. */
Error *patch_apply(PatchLedger *ledger, Patch *patch, SwapList *swaps, TextList *notes);

/* For one of the ledger's own. Edits whose bytes are no longer there are left out of it. */
Error *patch_undo(PatchLedger *ledger, Patch *patch, SwapList *swaps, TextList *notes);

typedef enum {
    PATCH_ACTIVE,
    PATCH_PARTIAL,  /* inquest was killed halfway */
    PATCH_COVERED,  /* a later one has changed the same code */
    PATCH_BYPASSED, /* the runtime has compiled the method anew */
    PATCH_GONE      /* its code was unloaded or overwritten, or it was never made */
} PatchState;

/* This one serves for a core too. */
PatchState patch_state(const PatchLedger *ledger, const Patch *patch);
