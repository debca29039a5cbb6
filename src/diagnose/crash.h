/* What a crash means, and what to try. */
#pragma once

#include "symbols/symbolizer.h"

/* Fills the finding's `crash` and `next`, once it has its stacks. */
void diagnose_crash(Symbolizer *symbolizer, const Record *record, const Options *options, Finding *finding);
