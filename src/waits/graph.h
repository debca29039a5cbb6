/* The waits of all threads at one moment, and the cycles among them. */
#pragma once

#include "base/index.h"
#include "model/locks.h"
#include "stacks/subject.h"

typedef struct {
    int tid;
    size_t lock;
    bool is_timed; /* it will give up by itself */
} WaitEdge;

/* Each waits for a lock that the next holds, and the last for one of the first's. */
typedef VECTOR(WaitEdge) WaitCycle;

typedef struct {
    LockList locks; /* condition variables and the like too, without holders */
    VECTOR(WaitEdge) edges;
    VECTOR(WaitCycle) cycles; /* that no timeout will break */
    Index lock_places;
    Index edge_places; /* by thread */
} WaitGraph;

/* The subject must be still. */
WaitGraph wait_graph_take(Subject *subject);
void wait_graph_deinit(WaitGraph *graph);

/* What the thread waits for, or NULL. */
const WaitEdge *wait_graph_edge(const WaitGraph *graph, int tid);

/* Follows waiters to holders from this thread, and gives the last lock on the way. */
size_t wait_graph_end(const WaitGraph *graph, const WaitEdge *edge);

bool wait_cycle_has(const WaitCycle *cycle, size_t lock);
