/* Finds the handles that the program can no longer free. */
#pragma once

#include "dotnet/gc_roots.h"
#include "heap/heap.h"

/* Leaves the strong and pinned ones whose address is in no live object, no register and no other writable memory, in
 * order of address. `searched` gets how many were looked for. */
Error *handles_keep_lost(Heap *heap, GcHandles *handles, size_t *searched);
