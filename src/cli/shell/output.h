/* Where a command's text goes: the terminal, a program or a file. */
#pragma once

#include <stdio.h>

#include "stacks/subject.h"

typedef struct {
    FILE *stream; /* NULL: nowhere */
    const char *name;
    int child;
    bool is_own;
} Destination;

/* Cuts "| PROGRAM", "> FILE" or ">> FILE" off the line, and opens that; or else takes `usual`. In an expression they
 * need a space before them. */
Error *destination_open(char *line, bool is_expression, FILE *usual, Destination *destination);

/* Waits for the program. That a reader has gone early is no error. */
Error *destination_close(Destination *destination);

/* A stream that keeps back what is written while we hold the subject for a command, as a slow reader must not keep it
 * waiting. Closing it passes on the rest, and leaves `stream` open. NULL for NULL. */
FILE *patient_stream(FILE *stream, const Subject *subject);

/* Starts a program with these two descriptors, and with no signal blocked or ignored. Returns an errno value. */
int program_start(char *const *arguments, int input, int output, int *child);
