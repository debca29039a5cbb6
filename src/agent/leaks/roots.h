/* The roots of this process: registers, and all memory that the program has written other than the heap, the agent's
 * own and the dead parts of stacks. That takes in globals, thread-local storage, fiber stacks and its own mappings. */
#pragma once

#include "agent/signals/halt.h"
#include "mark/marker.h"

/* False if the mappings cannot be listed. */
bool roots_mark(const Marker *marker, const HaltedThread *others);

/* Marker.read for this process. It passes over pages that are unreadable or were never written. */
const uint64_t *roots_read(void *context, MarkRange range, size_t *size);
void roots_close(void);
