/* Finds all the memory that malloc has taken from the kernel, and has it walked. */
#pragma once

#include "heap/glibc/state.h"

/* Fills the heap's stretches and chunks, and puts both in order. */
void stretches_find(GlibcHeap *heap);
