/* Errors as values. A function that can fail returns NULL, or an Error that its caller owns. */
#pragma once

#include "base/compiler.h"

typedef struct {
    int code; /* an errno value, or 0 */
    char *message;
} Error;

/* The message says what happened, to what, and what to do. The text for a non-zero `code` is appended to it. */
MUST_USE PRINTF_LIKE(2) Error *error_create(int code, const char *format, ...);

void error_destroy(Error *error);
