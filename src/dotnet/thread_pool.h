/* The thread pool, from its managed objects. */
#pragma once

#include "dotnet/objects.h"

typedef struct {
    Address object;
    const char *queue; /* static: "Global", "High priority" or "Local" */
} WorkItem;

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
