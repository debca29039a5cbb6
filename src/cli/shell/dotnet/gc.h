/* What the commands about the managed heap share with those about any heap. */
#pragma once

#include "cli/shell/heap.h"
#include "heap/managed/managed.h"

/* As heap_for_command, whichever heap the user has chosen. */
Error *managed_heap_for_command(Shell *shell, Heap **heap);

/* For `eeheap -gc`. */
Error *shell_write_regions(Shell *shell);

/* For `dumpheap -gen`. */
Error *generation_places(Heap *heap, const char *name, Places *places);

/* For `dumpheap -thinlock`. */
Error *shell_write_thin_locks(Shell *shell, Heap *heap, const BlockFilter *filter);
