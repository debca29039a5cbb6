/* Which memory holds roots: all that the program has written, other than its heap and the dead parts of its stacks.
 * That takes in globals, thread-local storage, fiber stacks and its own mappings. */
#pragma once

#include "base/maps.h"
#include "mark/marker.h"

/* What is known of a thread's stacks. All zeros is nothing. */
typedef struct {
    Range own;       /* within the thread's stack; empty unless pthread_create made it */
    Range alternate; /* one that lies in excluded memory, though handlers of the program's run on it */
    bool switches;   /* it has been on some other stack, such as a fiber's */
} ThreadStacks;

typedef struct {
    Address lowest_live; /* of the stack that it is on */
    ThreadStacks stacks;
} RootThread;

typedef struct {
    const Marker *marker;
    const RootThread *threads;
    size_t thread_count;
    Range excluded[2];
} Roots;

/* Visits the parts of the mapping that can hold roots, in order. It needs no marker. */
void roots_each_range(const Roots *roots, const Mapping *mapping, RangeVisitor *visit, void *context);

/* Marks from those parts. */
void roots_mark_mapping(const Roots *roots, const Mapping *mapping);

void roots_mark_alternate_stacks(const Roots *roots);

/* Whether to ask the kernel which of its pages were ever touched, before reading the range. */
bool roots_may_be_sparse(const Pagemap *pagemap, Range range);
