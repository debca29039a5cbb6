/* The thread pool, from its managed objects. */
#pragma once

#include "dotnet/objects.h"

typedef struct {
    Address object;
    const char *queue; /* static: "Global", "High priority" or "Local" */
} WorkItem;

/* A change to the number of workers that the pool aims at. */
typedef struct {
    int32_t age;  /* milliseconds before the latest */
    Place reason; /* an enum */
    int goal;
    int samples;
    float throughput;
} PoolChange;

typedef VECTOR(PoolChange) PoolChanges;

typedef struct {
    bool exists; /* it is made when it is first used */
    int utilization;
    int workers;
    int running; /* those that have been given work, blocked or not */
    int goal;
    int least;
    int most;
    VECTOR(WorkItem) queued;
} ThreadPool;

ThreadPool thread_pool_read(Runtime *runtime);
void thread_pool_deinit(ThreadPool *pool);

/* The log of its hill climbing, the oldest first. The caller frees the items. */
PoolChanges thread_pool_changes(Runtime *runtime);
