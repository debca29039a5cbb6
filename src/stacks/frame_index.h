/* Call-frame information for a module that has no index to it. */
#pragma once

#include "unwind/cfi.h"

/* Copies the section .eh_frame, and appends an index as a linker would. The caller frees the table's data. */
CfiTable cfi_table_with_index(const uint8_t *section, Range place);
