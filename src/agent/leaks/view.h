/* The heap of this process, for the code that also reads the heaps of others. */
#pragma once

#include "census/view.h"

/* What is taken from it is never given back, so only the last check may take. */
HeapView own_view(void);
