/* All of an ELF core that comes before the memory: its header, the list of segments and the notes. */
#pragma once

#include <stdio.h>

#include "dump/regions.h"

/* For the thread that has stopped them. The vector registers beyond SSE are left out of a mini dump. */
void headers_write_notes(FILE *notes, const Target *target, const ThreadList *threads, const MappingList *mappings,
                         bool mini);

/* Fills whole pages. The memory of the regions is to follow, in their order. */
void headers_write(FILE *stream, const RegionList *regions, const void *notes, size_t notes_size);
