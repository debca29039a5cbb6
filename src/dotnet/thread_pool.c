#include "dotnet/thread_pool.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SEGMENTS = 4096, MAX_QUEUES = 32768, MAX_QUEUED = 16 * MIB, MAX_CHANGES = 4096 };

/* A ring whose length is a power of two. Each slot has its item at `offset`. */
static void add_ring(Runtime *runtime, ThreadPool *pool, const ArrayLayout *ring, size_t offset, uint32_t head,
                     uint32_t count, const char *queue)
{
    for (uint32_t i = 0; i < min_u64(count, min_u64(ring->count, MAX_QUEUED)) && pool->queued.count < MAX_QUEUED; i++) {
        Address item;
        if (runtime_read(runtime, ring->first + (head + i) % ring->count * ring->stride + offset, &item, sizeof item) !=
            sizeof item)
            return;
        if (item)
            *VECTOR_ADD(&pool->queued) = (WorkItem){item, queue};
    }
}

/* A segment is closed by adding twice its length to its tail. */
static void add_shared_queue(Runtime *runtime, ThreadPool *pool, Instance queue, const char *name)
{
    CLEANUP(index_deinit) Index seen = {0};
    for (Instance segment = field_instance(runtime, queue, "_head");
         segment.object && seen.count < MAX_SEGMENTS && index_find(&seen, segment.object) == NOT_INDEXED;
         segment = field_instance(runtime, segment, "_nextSegment")) {
        index_intern(&seen, segment.object, 0);
        ArrayLayout slots = array_layout(runtime, field_instance(runtime, segment, "_slots"));
        const ManagedField *item = type_field(runtime, slots.element_type, "Item");
        Instance ends = field_instance(runtime, segment, "_headAndTail");
        uint32_t head = (uint32_t)field_number(runtime, ends, "Head"),
                 count = (uint32_t)field_number(runtime, ends, "Tail") - head;
        if (item && slots.count)
            add_ring(runtime, pool, &slots, item->offset, head, (uint32_t)(count % (2 * slots.count)), name);
    }
}

static void add_local_queue(Runtime *runtime, ThreadPool *pool, Instance queue)
{
    ArrayLayout slots = array_layout(runtime, field_instance(runtime, queue, "m_array"));
    int64_t head = field_number(runtime, queue, "m_headIndex"), tail = field_number(runtime, queue, "m_tailIndex");
    if (tail > head)
        add_ring(runtime, pool, &slots, 0, (uint32_t)head, (uint32_t)(tail - head), "Local");
}

static void add_queues(Runtime *runtime, ThreadPool *pool)
{
    Instance all = field_instance(runtime, class_named(runtime, "System.Threading.ThreadPool"), "s_workQueue"),
             list = class_named(runtime, "System.Threading.ThreadPoolWorkQueue+WorkStealingQueueList");
    add_shared_queue(runtime, pool, field_instance(runtime, all, "highPriorityWorkItems"), "High priority");
    add_shared_queue(runtime, pool, field_instance(runtime, all, "workItems"), "Global");
    ArrayLayout shared = array_layout(runtime, field_instance(runtime, all, "_assignableWorkItemQueues")),
                local = array_layout(
                    runtime,
                    field_instance(runtime, list, type_field(runtime, list.type, "s_queues") ? "s_queues" : "_queues"));
    for (size_t i = 0; i < min_u64(shared.count, MAX_QUEUES); i++)
        add_shared_queue(runtime, pool, array_item(runtime, &shared, i), "Global");
    for (size_t i = 0; i < min_u64(local.count, MAX_QUEUES); i++)
        add_local_queue(runtime, pool, array_item(runtime, &local, i));
}

ThreadPool thread_pool_read(Runtime *runtime)
{
    Instance own = field_instance(runtime, class_named(runtime, "System.Threading.PortableThreadPool"),
                                  "ThreadPoolInstance"),
             counts = field_instance(runtime, field_instance(runtime, own, "_separated"), "counts");
    uint64_t packed = (uint64_t)field_number(runtime, counts, "_data");
    ThreadPool pool = {.exists = counts.type != NULL,
                       .utilization = (int)field_number(runtime, own, "_cpuUtilization"),
                       .running = (int)(packed & INT16_MAX),
                       .workers = (int16_t)(packed >> 16),
                       .goal = (int16_t)(packed >> 32),
                       .least = (int)field_number(runtime, own, "_minThreads"),
                       .most = (int)field_number(runtime, own, "_maxThreads")};
    if (pool.exists)
        add_queues(runtime, &pool);
    return pool;
}

void thread_pool_deinit(ThreadPool *pool)
{
    free(pool->queued.items);
}

static PoolChange read_change(Runtime *runtime, Instance entry, uint32_t latest)
{
    PoolChange change = {(int32_t)(latest - (uint32_t)field_number(runtime, entry, "tickCount")),
                         field_place(runtime, entry, type_field(runtime, entry.type, "stateOrTransition"), 0),
                         (int)field_number(runtime, entry, "newControlSetting"),
                         .samples = (int)field_number(runtime, entry, "lastHistoryCount")};
    uint64_t bits =
        place_bits(runtime, field_place(runtime, entry, type_field(runtime, entry.type, "lastHistoryMean"), 0));
    memcpy(&change.throughput, &bits, sizeof change.throughput);
    return change;
}

PoolChanges thread_pool_changes(Runtime *runtime)
{
    Instance climber = field_instance(runtime, class_named(runtime, "System.Threading.PortableThreadPool+HillClimbing"),
                                      "ThreadPoolHillClimber");
    ArrayLayout ring = array_layout(runtime, field_instance(runtime, climber, "_log"));
    uint64_t start = (uint32_t)field_number(runtime, climber, "_logStart"),
             count = min_u64((uint32_t)field_number(runtime, climber, "_logSize"), min_u64(ring.count, MAX_CHANGES));
    PoolChanges changes = {0};
    if (count == 0)
        return changes;
    int64_t latest = field_number(runtime, array_item(runtime, &ring, (start + count - 1) % ring.count), "tickCount");
    for (uint64_t i = 0; i < count; i++)
        *VECTOR_ADD(&changes) =
            read_change(runtime, array_item(runtime, &ring, (start + i) % ring.count), (uint32_t)latest);
    return changes;
}
