/* Follows the sizes of chunks through a stretch of an arena. */
#pragma once

#include "heap/glibc/state.h"

/* Adds the chunks from `room.start` up to the top or a fence, and complains of those that are damaged. Returns where
 * they end. */
Address walk_chunks(GlibcHeap *heap, const Arena *arena, Range room);

/* Whether a stretch of the main arena begins at `room.start`. */
bool walk_can_start(const GlibcHeap *heap, Range room);
