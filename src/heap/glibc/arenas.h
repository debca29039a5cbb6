/* Finds malloc's variables by their shape, as no symbol tells where they are. */
#pragma once

#include "heap/glibc/state.h"

/* Looks in the module's data for the main arena. Returns its address and sets the layout, or returns 0. */
Address arenas_find_main(GlibcHeap *heap, const RecordModule *module);

/* Reads the ring of arenas, and malloc's parameters. */
Error *arenas_read(GlibcHeap *heap, Address main_arena);

/* Whether malloc has no memory at all. */
bool arenas_are_unused(const GlibcHeap *heap);

/* The list of a bin closes on an address that stands in for a chunk; this tells whether it is one of those. */
bool arena_has_bin(const GlibcHeap *heap, const Arena *arena, Address link);
