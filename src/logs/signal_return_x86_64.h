/* The code that a signal handler returns to. The frame after it was interrupted, and made no call. */
#pragma once

#include "symbols/symbolizer.h"

typedef enum { SIGNAL_RETURN_NO, SIGNAL_RETURN_LIKELY, SIGNAL_RETURN_YES } SignalReturn;

/* Whether glibc has it at this address of the module's file. */
SignalReturn signal_return_at(Symbolizer *symbolizer, const RecordModule *module, Address offset);
