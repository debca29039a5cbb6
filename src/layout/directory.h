/* Where the agent keeps its tables. It lies in the agent's static data, so another process, or a reader of a core, can
 * find it by its magic. Its pointers are addresses in the watched process. */
#pragma once

#include "layout/heap.h"
#include "layout/trace.h"

#define DIRECTORY_MAGIC "inquest tables\0\1"

/* Covers every struct that the directory leads to. */
enum { DIRECTORY_VERSION = 3, DIRECTORY_MAGIC_BYTES = 16 };

/* Roomy, because a handler of the program's that asks for an alternate stack, and has none, runs on the agent's. */
enum { ALTERNATE_STACK_BYTES = 252 * KIB, ALTERNATE_STACK_STRIDE = PAGE_BYTES + ALTERNATE_STACK_BYTES };

/* An anonymous mapping, or a block that a pool has declared. */
typedef struct {
    Address start; /* 0: an unused entry */
    uint64_t size;
    StackId stack;
    uint32_t thread : THREAD_NUMBER_BITS;
    uint32_t reserved : 1; /* mapped with no access, so it holds nothing yet */
    uint32_t links[2];
} Declared;

typedef struct {
    int tid;
    char last_name[THREAD_NAME_BYTES]; /* set when it ends */
    _Atomic uint8_t ended;
} ThreadEntry;

typedef enum { FOCUS_UNKNOWN, FOCUS_NO, FOCUS_YES } Focus;

typedef struct {
    uint32_t id;
    uint32_t next;
    _Atomic uint32_t blocks; /* counted only while it is young */
    _Atomic Focus focus;
} Site;

/* Of a record, which lists a thread only if there is ample room. */
enum { MAX_PUBLISHED_BYTES = 3 * MAX_RECORD_BYTES };

/* An array that grows. */
typedef struct {
    const void *items;
    _Atomic uint64_t count;
} Table;

typedef struct {
    char magic[DIRECTORY_MAGIC_BYTES];
    const void *self; /* tells it from a copy */
    uint64_t version;
    bool ready;
    bool own_malloc; /* the program's malloc is not the agent's */
    bool sampled;    /* --production */
    uint64_t frames; /* --frames */
    const Zone *zones[2];
    Table depot;   /* of units */
    Table modules; /* each begins with a RecordModule */
    size_t module_stride;
    Table paths; /* of bytes */
    uint64_t program;
    Exports replaced;
    Table mappings; /* these two of Declared */
    Table pooled;
    Table sites;   /* of Site */
    Table batches; /* of Batch */
    Table threads; /* of ThreadEntry */
    Table finding; /* of bytes: the record, as JSON, of the error or crash that a thread is parked at or dying of */
    uint64_t first_own_thread; /* threads with lower numbers are those of a process that this one was forked from */

    /* For finding roots. */
    Range regions;
    Table alternate_stacks;
    int64_t thread_stacks; /* where a thread's ThreadStacks is, from its thread pointer */
} Directory;

/* The argument of a thread that has not started yet is at the bottom of its alternate stack. */
static inline Range alternate_stack_argument(const Directory *directory, size_t index)
{
    Address bottom = (Address)directory->alternate_stacks.items + index * ALTERNATE_STACK_STRIDE;
    return (Range){bottom, bottom + 2 * sizeof(Address)};
}
