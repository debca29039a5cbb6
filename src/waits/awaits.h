/* The tasks in a .NET heap, joined by their continuations into the stacks of async methods. */
#pragma once

#include "dotnet/objects.h"
#include "mark/graph.h"

/* A task, or some other continuation. */
typedef struct {
    Instance object;
    Instance machine; /* the state of an async method, if it is one */
    int state;        /* which `await` that stands at, from 0; -1 while it runs */
    bool is_completed;
    bool is_continuation; /* of another one here */
    Address semaphore;    /* the SemaphoreSlim in whose queue it stands, or 0 */
    size_t first_next;    /* its continuations, among the graph's links */
    size_t next_count;
    size_t visit;
} Await;

typedef struct {
    Runtime *runtime;
    VECTOR(Await) awaits; /* tasks in order of address, and then the rest */
    VECTOR(size_t) links;
    Index places;
    size_t visits;
} AwaitGraph;

/* `objects` is labelled with method tables. The process must stand still. Tasks that nothing refers to any more are
 * included until they are collected. */
AwaitGraph await_graph_take(Runtime *runtime, const HeapGraph *objects, bool with_completed);
void await_graph_deinit(AwaitGraph *graph);

/* The type of the state machine, or else of the object. */
const char *await_name(const AwaitGraph *graph, const Await *await);

/* What a suspended method has handed its continuation to, or none. */
Instance await_awaiter(const AwaitGraph *graph, const Await *await);

typedef struct {
    const Await *await;
    size_t depth;
} AwaitFrame;

/* From what is awaited to those who wait for it, each once. The caller frees the items. */
typedef VECTOR(AwaitFrame) AwaitStack;
AwaitStack await_stack(AwaitGraph *graph, const Await *first);

bool await_stack_has_method(const AwaitStack *stack);

typedef struct {
    AwaitStack stack; /* the first of them */
    size_t count;
} AwaitGroup;

typedef VECTOR(AwaitGroup) AwaitGroups;
typedef bool AwaitFilter(const AwaitGraph *graph, const AwaitStack *stack, const void *context);

/* The stacks that pass the filter, grouped by their types, states and semaphore; the largest group first. */
AwaitGroups await_groups(AwaitGraph *graph, AwaitFilter *filter, const void *context);
void await_groups_deinit(AwaitGroups *groups);
