/* Says in a sentence where the memory is, or what grew, and what to try next. */
#pragma once

#include "model/footprint.h"

/* Replaces the verdict and the next step. */
void verdict_give(Footprint *footprint);

typedef struct {
    char text[32];
} SizeText;

/* Such as "1.5M", without any sign. */
SizeText size_text(int64_t bytes);
