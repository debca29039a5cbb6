/* Where a process's memory is, as text and JSON. The JSON is also the form in which it is saved. */
#pragma once

#include "model/footprint.h"
#include "report/sheet.h"

/* The table of kinds, and the limit. */
void sheet_footprint_kinds(Sheet *sheet, const Footprint *footprint);

/* The whole report. The text has at most `top` groups, unless that is 0. */
void text_write_footprint(TextOutput out, const Footprint *footprint, size_t top);
void json_write_footprint(FILE *stream, const Footprint *footprint);
