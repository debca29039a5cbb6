/* Draws flow graphs through Graphviz. */
#pragma once

#include <stdio.h>

#include "code/flow.h"

/* A brief one shows only the calls and the last instruction of each block. */
void dot_write(FILE *out, Namer *namer, const FlowGraph *graph, bool is_brief);

/* Runs `dot` on all of `source`, which is a file. The error has the code ENOENT if that is not installed. */
Error *dot_render(FILE *source, const char *format, FILE *picture);
