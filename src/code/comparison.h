/* Sets the instructions of two functions side by side, whatever addresses they were given. */
#pragma once

#include "code/listing.h"

/* Set the function, and the rest to zero. */
typedef struct {
    Function function;
    Body body;
    Wording *wordings; /* by step */
} Side;

/* It must be deinitialized even after an error; that takes the function too. */
Error *side_read(Side *side, Subject *subject);
void side_deinit(Side *side);

typedef struct {
    size_t steps[2]; /* NOT_INDEXED where a side has none */
    bool is_same;
} Pairing;

typedef VECTOR(Pairing) Pairings;

/* With as many equal ones as there can be. Padding is left out. The caller frees the items. */
Error *sides_compare(const Side sides[2], Pairings *pairings);
