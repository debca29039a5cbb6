/* Conservative reachability: any aligned word that points into a block keeps it alive. It allocates nothing and sees
 * the heap only through callbacks, so it can serve inside the agent and outside it. */
#pragma once

#include "base/compiler.h"

typedef enum { MARK_NONE, MARK_REACHABLE, MARK_DIRECT, MARK_INDIRECT } Mark;

typedef struct {
    Address start;
    Address end;
} MarkRange;

typedef struct {
    MarkRange range;
    size_t number; /* its place in `marks` */
} MarkBlock;

typedef struct {
    /* The live block that holds this address. It is asked only about addresses within `bounds`. */
    bool (*find)(void *context, Address address, MarkBlock *block);
    /* The words at the start of the range, which is aligned, and how many bytes they cover: at least one word. NULL
     * passes over those bytes. */
    const uint64_t *(*read)(void *context, MarkRange range, size_t *size);
    void *context;
    MarkRange bounds;
    uint8_t *marks;     /* a Mark for each block, at first MARK_NONE */
    MarkRange *pending; /* room for one range for each block, and one more */
} Marker;

/* Marks all that can be reached from this memory, or from this value. */
void marker_add_roots(const Marker *marker, MarkRange roots);
void marker_add_root(const Marker *marker, uint64_t word);

/* Call it for every block once the roots are in. A lost block is direct unless another lost block points to it; of a
 * cycle that nothing else points to, the first is direct. */
void marker_classify(const Marker *marker, const MarkBlock *block);
