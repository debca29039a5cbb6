/* Where a command's text goes: the terminal, a program or a file. */
#pragma once

#include <stdio.h>

#include "cli/shell/line.h"

typedef struct {
    FILE *stream; /* NULL: nowhere */
    const char *name;
    int child;
    bool is_own;
} Destination;

/* Without a redirection it takes `usual`. */
Error *destination_open(Redirection to, FILE *usual, Destination *destination);

/* Waits for the program. That a reader has gone early is no error. */
Error *destination_close(Destination *destination);

/* A stream that keeps back what is written while we hold the subject for a command, as a slow reader must not keep it
 * waiting. Closing it passes on the rest, and leaves `stream` open. NULL for NULL. */
FILE *patient_stream(FILE *stream, const Subject *subject);
