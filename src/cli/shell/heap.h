/* What the commands about the heap share. */
#pragma once

#include "cli/shell/shell.h"
#include "heap/selection.h"

/* As shell_heap, and passes on what is missing or uncertain about it. */
Error *heap_for_command(Shell *shell, Heap **heap);

/* The same for a command that follows references. A process is let go as soon as they have been copied. */
Error *heap_for_references(Shell *shell, Heap **heap);

/* The chosen blocks by group, the largest last, and their total. */
Error *write_statistics(Sheet *sheet, Heap *heap, const BlockFilter *filter);
