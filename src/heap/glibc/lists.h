/* Follows and checks malloc's lists of free chunks. */
#pragma once

#include "heap/glibc/state.h"

/* A list of a fast bin or a tcache. Its chunks look as if they were in use. */
typedef struct {
    Address slot; /* that holds the first link */
    Address first;
    uint64_t size;  /* of each chunk; 0 for any that is too large for the others */
    ChunkKind kind; /* CHUNK_FAST, whose links are to headers, or CHUNK_CACHED, whose links are to blocks */
    bool in_flux;
} FreeList;

/* How many chunks it has, or 0 unless it is sound to its end. */
size_t list_length(const GlibcHeap *heap, const FreeList *list);

/* Gives its chunks their kind, and complains where it breaks. */
void list_take(GlibcHeap *heap, const FreeList *list);

void lists_take_fast_bins(GlibcHeap *heap);

/* Checks both links of every chunk in the other bins. */
void lists_verify_bins(GlibcHeap *heap);
