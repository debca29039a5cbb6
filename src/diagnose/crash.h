/* What a crash means, and what to try. */
#pragma once

#include "symbols/symbolizer.h"

#define UNHANDLED_ADVICE "look at the first frame that is yours, in the innermost exception"

/* Fills the facts and cause of the finding's `crash`, once it has its incident. */
void diagnose_cause(Finding *finding, const CrashFacts *facts);

/* Changes the kind, cause and advice of a finished finding. */
void diagnose_as_stack_overflow(Finding *finding);

/* The same, and its threads too, once it has its stacks. */
void diagnose_crash(Symbolizer *symbolizer, const Record *record, Finding *finding);

/* A static text. */
const char *crash_advice(const Finding *finding, const Options *options);
