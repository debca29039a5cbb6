/* Numbers the strings of a file that stores each of them once. */
#pragma once

#include "base/index.h"
#include "model/finding.h"

/* All zeros is an empty one. */
typedef struct {
    TextList texts; /* escaped as for a terminal, so they are valid UTF-8 and show as what they are */
    Index places;
} StringTable;

/* NULL counts as the empty string. */
size_t string_table_add(StringTable *table, const char *text);

void string_table_deinit(StringTable *table);
