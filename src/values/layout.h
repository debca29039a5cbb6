/* Where the members of a struct or union lie, and the holes between them. */
#pragma once

#include "values/datum.h"

typedef struct {
    const Member *member; /* NULL for a hole */
    unsigned depth;       /* within bases and anonymous members, whose own members follow them */
    bool is_opened;       /* it is one of those */
    bool has_offset;      /* a virtual base has one only in an object */
    uint64_t first_bit;
    uint64_t bits; /* 0 if the size is not known */
    Datum datum;
} LayoutRow;

typedef struct {
    VECTOR(LayoutRow) rows; /* they last until the evaluator's question ends */
    uint64_t unused_bits;
    bool is_cut;
} TypeLayout;

/* `object` may be nowhere, if only its type matters. */
TypeLayout layout_of(Evaluator *evaluator, Datum object);
