/* Where the garbage collector keeps its objects. */
#pragma once

#include "dotnet/runtime.h"

typedef enum {
    GENERATION_0,
    GENERATION_1,
    GENERATION_2,
    GENERATION_LARGE,
    GENERATION_PINNED,
    GENERATION_FROZEN,
    GENERATION_SPARE, /* empty regions that are still committed */
    GENERATION_COUNT
} Generation;

typedef struct {
    const char *key;   /* as `dumpheap -gen` takes it */
    const char *title; /* as `eeheap` prints it */
} GenerationName;

extern const GenerationName generation_names[GENERATION_COUNT];

/* A region; or, with the older collector, what one generation has of a segment. */
typedef struct {
    Range memory; /* that is committed */
    Range objects;
    Address address; /* of the collector's record */
    Generation generation;
    uint32_t heap;
} GcRegion;

/* Arrays of references to the objects that have a finalizer. */
typedef struct {
    Range registered[GENERATION_2 + 1];
    Range ready; /* they are garbage, and wait for the finalizer thread */
} FinalizerQueue;

/* The collector's record of an allocation that failed. */
typedef struct {
    uint32_t reason; /* 0: none has */
    uint64_t size;
    uint64_t unused;
    uint64_t collection;
    uint64_t unused_too[3];
} GcFailure;

typedef struct {
    bool is_server;
    bool is_collecting;            /* objects may be half moved */
    bool is_sweeping;              /* in the background: it turns garbage into free space while the program runs */
    bool has_running_threads;      /* in managed code, so one may be half way through an allocation */
    VECTOR(GcRegion) regions;      /* in order of address, without overlaps */
    VECTOR(Range) unused;          /* within those, in order: what threads have been given to allocate from */
    VECTOR(FinalizerQueue) queues; /* one for each heap */
    GcFailure failure;             /* the latest */
} GcLayout;

enum { MIN_OBJECT_BYTES = 24 };

/* It must be deinitialized even after an error. */
Error *gc_layout_read(Runtime *runtime, GcLayout *layout);
void gc_layout_deinit(GcLayout *layout);

/* As `is_collecting`, but sooner. */
bool gc_is_collecting(Runtime *runtime);

/* NULL if the address is in none. */
const GcRegion *gc_region_at(const GcLayout *layout, Address address);

/* The references in a part of a queue. The caller frees the items. */
AddressList gc_queue_read(Runtime *runtime, Range part);
