/* Answers "why is it so big, and what grew?" */
#pragma once

#include "heap/heap.h"
#include "model/footprint.h"

/* Splits the subject's memory by kind, with a verdict but without groups. It stops nothing, and the subject need not be
 * still any longer. With no heaps, theirs is anonymous memory. It must be deinitialized even after an error. */
Error *footprint_measure(Subject *subject, Heap *const *heaps, size_t heap_count, Footprint *footprint);

typedef enum { WALK_NO_HEAP, WALK_FOR_TOTALS, WALK_FOR_GROUPS } FootprintWalk;

/* The same, but it opens the heaps itself, for which a process is stopped. Why a heap cannot be read is a note. */
Error *footprint_take(Subject *subject, FootprintWalk choice, Footprint *footprint);

/* Fills in the growth, and judges by that. */
void footprint_compare(Footprint *footprint, const Footprint *earlier);

/* Reads what `inquest memory -o` has saved. It must be deinitialized even after an error. */
Error *footprint_read(const char *path, Footprint *footprint);
