/* Gathers the errors in a log of inquest-memcheck or of Valgrind. Their frames have names already, so no line changes.
 */
#pragma once

#include "report/symbolized.h"

/* The error that is being read. All zeros is none. */
typedef struct {
    Finding finding; /* it has no verdict unless the log tells its kind in our words, or it is a leak */
    size_t line;
    StackRole role; /* of the frames that come next; ROLE_COUNT for the last evidence */
} MemcheckError;

/* `summary` gets each error once it is complete. Lines that do not have "==PID== " are passed over. */
void memcheck_take(MemcheckError *error, const char *message, size_t line, const char *input, LogSummary *summary);
void memcheck_finish(MemcheckError *error, const char *input, LogSummary *summary);
