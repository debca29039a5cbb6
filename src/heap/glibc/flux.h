/* Tells a heap that malloc is in the middle of changing from one that is corrupt. */
#pragma once

#include "heap/glibc/state.h"

/* Lists the threads that are at work in malloc, and marks the arenas that are in flux. */
void flux_assess(GlibcHeap *heap);

bool flux_has_thread(const GlibcHeap *heap, int tid);
