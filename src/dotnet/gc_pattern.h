/* Where the objects of a type keep their references, from the collector's description before its method table. */
#pragma once

#include "dotnet/types.h"

typedef struct {
    uint64_t offset; /* from the object's start; in a repeating pattern, the bytes to skip after the run */
    uint64_t bytes;  /* unless it repeats, the object's size must be added, which wraps around */
} ReferenceRun;

typedef struct {
    VECTOR(ReferenceRun) runs;
    uint64_t repeats_from; /* for an array of values, the offset of its first reference; else 0 */
    Address loader;        /* the object that a collectible type keeps alive, or 0 */
} ReferencePattern;

/* The caller frees the runs. */
ReferencePattern reference_pattern_read(Runtime *runtime, const ManagedType *type);

/* The handle of that object; 0 unless the type is collectible. */
Address type_loader_handle(Runtime *runtime, Address method_table);

/* Visits the parts of an object that are references. They all lie within it, whatever the pattern says. */
ALWAYS_INLINE void pattern_each_run(const ReferencePattern *pattern, Range object,
                                    void (*visit)(void *context, Range slots), void *context)
{
    uint64_t size = object.end - object.start, limit = align_down(size - sizeof(Address), sizeof(Address));
    uint64_t at = pattern->repeats_from;
    if (likely(!at)) {
        VECTOR_EACH (run, &pattern->runs)
            if (run->offset < limit && run->bytes + size <= limit - run->offset)
                visit(context, (Range){object.start + run->offset, object.start + run->offset + run->bytes + size});
        return;
    }
    for (size_t i = 0; at < limit; i = i + 1 < pattern->runs.count ? i + 1 : 0) {
        const ReferenceRun *run = &pattern->runs.items[i];
        visit(context, (Range){object.start + at, object.start + min_u64(at + run->bytes, limit)});
        at += run->bytes + run->offset;
    }
}
