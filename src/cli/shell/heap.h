/* What the commands about the heap share. */
#pragma once

#include "cli/shell/shell.h"
#include "heap/selection.h"

/* As shell_heap, and passes on what is missing or uncertain about it. */
Error *heap_for_command(Shell *shell, Heap **heap);

void pass_on_doubts(Shell *shell, Heap *heap);

/* The same for a command that follows references. A process is let go as soon as they have been copied. */
Error *heap_for_references(Shell *shell, Heap **heap);

/* The chosen blocks by group, the largest last, and their total. */
Error *write_statistics(Sheet *sheet, Heap *heap, const BlockFilter *filter);
void write_group_table(Sheet *sheet, const BlockGroups *groups, const BlockGroup *total);

/* One on each line; if short, only its address. */
Error *write_blocks(Sheet *sheet, Heap *heap, const BlockFilter *filter, bool is_short);
