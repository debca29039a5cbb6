/* Turns a record into a finding: readable stacks, a verdict, and what to try next. */
#pragma once

#include "symbols/symbolizer.h"

Finding diagnose_record(Symbolizer *symbolizer, const Record *record, const Options *options);

/* Adds a record with the same identity. */
void diagnose_repeat(Finding *finding, const Record *record);

/* Gives its verdict, rerun and next step to a finding that has its incident, stacks and any cause. */
void diagnose_words(Finding *finding, const Options *options);

/* Adds --gdb to the next step, if that would stop where the error is made. */
void diagnose_offer_debugger(Finding *finding);
