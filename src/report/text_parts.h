/* What the text reports are made of. */
#pragma once

#include "report/text.h"

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[1;31m"
#define GREEN "\033[1;32m"
#define CYAN "\033[36m"
#define PLAIN ""

/* The widths that line up the frames of a report. Start from zeros. */
typedef struct {
    int name;
    int place;
} Columns;

/* As escape_terminal writes it. The caller frees it. */
char *copy_escaped(const char *text);

/* Escapes the text. */
void put(TextOutput out, const char *style, const char *text);

/* The style is the label's. */
void put_line(TextOutput out, const char *style, const char *label, const char *text);

/* Ends a line with "   [parser, pid 412]", or as much of that as is known. */
void put_process(TextOutput out, const char *program, int pid);

void columns_fit(Columns *columns, const CallStack *stack);
void put_frames(TextOutput out, const CallStack *stack, Columns columns);

/* Such as " (inlined)". The caller frees it. */
char *remarks_of(const Frame *frame);

/* FILE:LINE, or else what is known, with those remarks. The caller frees it. */
char *place_of(const Frame *frame);
