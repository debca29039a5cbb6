/* Gives names to the addresses in a record's texts. */
#pragma once

#include "symbols/symbolizer.h"

/* "0x4010" becomes "ledger (0x4010)". The caller frees it. */
char *name_mentions(Symbolizer *symbolizer, const Record *record, const char *text);
