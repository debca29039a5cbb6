/* The slots' metadata for packed spans. The tables lie close together, in huge pages, since nearly every checked call
 * looks at one. */
#pragma once

#include "layout/heap.h"

/* The heads of its slots are zeros. NULL if memory has run out. */
SpanSlots *slot_table_take(unsigned size_class);

/* The heads of its slots must be zeros. */
void slot_table_give(unsigned size_class, SpanSlots *table);
