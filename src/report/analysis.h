/* What `analyze` prints. */
#pragma once

#include "model/analysis.h"
#include "report/text.h"

/* `target` is how the command line named it, for the commands that are suggested; NULL within the shell. */
void text_write_analysis(TextOutput out, const Analysis *analysis, const char *target);

void json_write_analysis(FILE *stream, const Analysis *analysis);
void html_write_analysis(FILE *stream, const Analysis *analysis);

/* Its JSON as members of an object, without braces. */
void json_write_analysis_members(FILE *stream, const Analysis *analysis);
