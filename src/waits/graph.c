#include "waits/graph.h"

#include <linux/futex.h>
#include <stdlib.h>

#include "base/hash.h"
#include "target/proc.h"
#include "waits/file_locks.h"
#include "waits/managed.h"
#include "waits/wait.h"

static void set_holder(Lock *lock, const Subject *subject, int inner_tid)
{
    const SubjectThread *holder = subject_inner_thread(subject, inner_tid);
    lock->holder_kind = holder ? HOLDER_THREAD : HOLDER_GONE;
    lock->holder = holder ? holder->thread.tid : inner_tid;
}

/* A lock in shared memory may be held in another process. Only a live one in our own PID namespace can be looked for.
 */
static void read_holder(Lock *lock, const Subject *subject, const Wait *wait)
{
    uint32_t word, readers;
    if (target_read(subject->target, wait->owner_at, &word, sizeof word) != sizeof word ||
        wait_holder(word) > MAX_THREAD_ID)
        return;
    if (!wait_holder(word)) {
        bool is_read = lock->kind == WAIT_RWLOCK &&
                       target_read(subject->target, lock->address, &readers, sizeof readers) == sizeof readers &&
                       rwlock_is_read(readers);
        lock->holder_kind = is_read ? HOLDER_READERS : HOLDER_UNKNOWN;
        return;
    }
    set_holder(lock, subject, wait_holder(word));
    const Mapping *mapping = mappings_find(&subject->scene.mappings, lock->address);
    bool is_live = target_is_live(subject->target),
         is_shared = !(wait->call.arguments[1] & FUTEX_PRIVATE_FLAG) && !(is_live && mapping && !mapping->shared);
    if (lock->holder_kind == HOLDER_GONE && is_shared &&
        (!is_live || proc_inner_id(subject->scene.view) || proc_is_alive(lock->holder)))
        lock->holder_kind = HOLDER_PROCESS;
}

static Lock describe(const Subject *subject, const Wait *wait)
{
    Lock lock = {.kind = wait->kind,
                 .address = wait->address,
                 .name = wait_variable(&subject->scene, wait),
                 .is_refused = wait->is_refused};
    if (wait->owner_at)
        read_holder(&lock, subject, wait);
    if (wait->awaited && subject_inner_thread(subject, wait->awaited))
        set_holder(&lock, subject, wait->awaited);
    if (wait->kind == WAIT_FILE_LOCK)
        file_lock_describe(subject->target, (int)wait->call.arguments[0], &lock);
    return lock;
}

static void add_edge(WaitGraph *graph, int tid, Lock lock, bool is_timed)
{
    uint64_t key = hash_text(hash_word(hash_word(lock.kind, lock.address), (uint64_t)lock.holder), lock.name);
    size_t place = index_intern(&graph->lock_places, key, graph->locks.count);
    if (place == graph->locks.count)
        *VECTOR_ADD(&graph->locks) = lock;
    else
        free(lock.name);
    *VECTOR_ADD(&graph->locks.items[place].waiters) = tid;
    index_intern(&graph->edge_places, (uint64_t)tid, graph->edges.count);
    *VECTOR_ADD(&graph->edges) = (WaitEdge){tid, place, is_timed};
}

const WaitEdge *wait_graph_edge(const WaitGraph *graph, int tid)
{
    size_t place = index_find(&graph->edge_places, (uint64_t)tid);
    return place == NOT_INDEXED ? NULL : &graph->edges.items[place];
}

static const WaitEdge *next_edge(const WaitGraph *graph, const WaitEdge *edge)
{
    const Lock *lock = &graph->locks.items[edge->lock];
    return lock->holder_kind == HOLDER_THREAD ? wait_graph_edge(graph, lock->holder) : NULL;
}

size_t wait_graph_end(const WaitGraph *graph, const WaitEdge *edge)
{
    for (size_t steps = 0; next_edge(graph, edge) && steps < graph->edges.count; steps++)
        edge = next_edge(graph, edge);
    return edge->lock;
}

/* A thread waits for one thing, so each walk ends, joins an earlier one, or meets itself. */
static void find_cycles(WaitGraph *graph)
{
    AUTO_FREE size_t *walks = allocate(graph->edges.count, sizeof *walks);
    for (size_t walk = 1; walk <= graph->edges.count; walk++) {
        const WaitEdge *edge = &graph->edges.items[walk - 1];
        for (; edge && !edge->is_timed && !walks[edge - graph->edges.items]; edge = next_edge(graph, edge))
            walks[edge - graph->edges.items] = walk;
        if (!edge || walks[edge - graph->edges.items] != walk)
            continue;
        WaitCycle cycle = {0};
        for (const WaitEdge *member = edge; cycle.count == 0 || member != edge; member = next_edge(graph, member))
            *VECTOR_ADD(&cycle) = *member;
        *VECTOR_ADD(&graph->cycles) = cycle;
    }
}

static Lock describe_managed(const Subject *subject, const ManagedWait *wait)
{
    Lock lock = {wait->kind, wait->object, copy_text(wait->type), .is_managed = wait->object != 0};
    if (wait->holder || wait->is_orphaned)
        set_holder(&lock, subject, wait->holder);
    else if (wait->is_read)
        lock.holder_kind = HOLDER_READERS;
    return lock;
}

WaitGraph wait_graph_take(Subject *subject)
{
    WaitGraph graph = {0};
    CLEANUP(managed_waits_deinit) ManagedWaits waits = managed_waits_of(subject);
    VECTOR_EACH (thread, &subject->threads) {
        Wait wait = wait_identify(&subject->scene, 0, &thread->thread.call, subject_stack(subject, thread));
        ManagedWait managed = managed_wait_behind(&waits, subject, thread, &wait);
        if (managed.kind)
            add_edge(&graph, thread->thread.tid, describe_managed(subject, &managed), managed.is_timed);
        else if (wait_is_lock(wait.kind) || wait_is_signal(wait.kind) || wait.kind == WAIT_JOIN)
            add_edge(&graph, thread->thread.tid, describe(subject, &wait), wait_has_timeout(&wait));
    }
    find_cycles(&graph);
    return graph;
}

bool wait_cycle_has(const WaitCycle *cycle, size_t lock)
{
    VECTOR_EACH (edge, cycle)
        if (edge->lock == lock)
            return true;
    return false;
}

void wait_graph_deinit(WaitGraph *graph)
{
    VECTOR_EACH (cycle, &graph->cycles)
        free(cycle->items);
    free(graph->cycles.items);
    free(graph->edges.items);
    locks_deinit(&graph->locks);
    index_deinit(&graph->lock_places);
    index_deinit(&graph->edge_places);
}
