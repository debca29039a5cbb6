/* Works out what "PLACE = VALUE" would change. It writes nothing. */
#pragma once

#include "values/datum.h"

/* It lasts until the evaluator's question ends. */
typedef struct {
    const char *name; /* the left side, as it was written */
    Datum place;      /* in memory, or in one register */
    Datum before;     /* copies of its value */
    Datum after;      /* its bytes are those to write; around a bit field they hold the neighbours */
} Assignment;

Assignment assignment_of(Evaluator *evaluator, const char *text);

/* The value in that type, as C would convert it. Fails where an integer would lose bits. `bits` is the width of a bit
 * field, or 0. */
Datum assignment_convert(Evaluator *evaluator, Type *type, unsigned bits, Datum value);
