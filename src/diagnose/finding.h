/* Turns a record into a finding: readable stacks, a verdict, and what to try next. */
#pragma once

#include "symbols/symbolizer.h"

Finding diagnose_record(Symbolizer *symbolizer, const Record *record, const Options *options);

/* Adds a record with the same identity. */
void diagnose_repeat(Finding *finding, const Record *record);
