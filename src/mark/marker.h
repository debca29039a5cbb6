/* Conservative reachability: any aligned word that points into a block keeps it alive. It allocates nothing and sees
 * memory only through a callback, so it serves inside the agent and outside it. */
#pragma once

#include "mark/graph.h"

typedef enum { MARK_NONE, MARK_REACHABLE, MARK_DIRECT, MARK_INDIRECT } Mark;

typedef struct {
    /* The words at the start of the range, which is aligned, and how many bytes they cover: at least one word. NULL
     * passes over those bytes. */
    const uint64_t *(*read)(void *context, Range range, size_t *size);
    /* Tells that the range will soon be read. */
    void (*foresee)(void *context, Range range);
    void *context;
} WordSource;

typedef struct {
    const HeapGraph *graph;
    WordSource words;
    uint8_t *marks; /* a Mark for each block, at first MARK_NONE */
    Range *pending; /* room for one range for each block, and one more */
} Marker;

/* Marks all that can be reached from this memory, or from this value. */
void marker_add_roots(const Marker *marker, Range roots);
void marker_add_root(const Marker *marker, uint64_t word);

/* Once the roots are in, gives every block its mark. A lost block is direct unless another lost block points to it; of
 * a cycle that nothing else points to, the first is direct. */
void marker_finish(const Marker *marker);
