/* The rule about async methods that cannot go on. */
#include "analyze/rules.h"

#include <stdlib.h>

#include "base/text.h"
#include "dotnet/guards.h"
#include "waits/awaits.h"

enum { MAX_JUDGED = 16, SHOWN_GROUPS = 3, SHOWN_METHODS = 6, LEAST_CROWD = 8 };

typedef struct {
    Examination *examination;
    AwaitGraph graph;
    AwaitGroups groups;
    const Await **guarded; /* in step with those: its innermost method that uses a semaphore as a lock, or NULL */
} Pending;

/* The calls that await one semaphore. */
typedef struct {
    Address semaphore;
    size_t count;
    const Await *guarded; /* as above, of the largest group that has one */
} Queue;

static bool has_method(const AwaitGraph *graph, const AwaitStack *stack, const void *unused)
{
    (void)graph, (void)unused;
    return await_stack_has_method(stack);
}

static bool is_programs(const Pending *pending, const Await *await)
{
    return await->machine.type && !text_after(await_name(&pending->graph, await), "System.");
}

/* `verdicts` has the types whose IL has been read. */
static const Await *find_guarded(Runtime *runtime, const AwaitStack *stack, Index *verdicts)
{
    VECTOR_EACH (frame, stack) {
        const ManagedType *type = frame->await->machine.type;
        size_t known = type ? index_find(verdicts, type->address) : false;
        if (known == NOT_INDEXED ? index_intern(verdicts, type->address, state_machine_uses_guard(runtime, type))
                                 : known)
            return frame->await;
    }
    return NULL;
}

static void add_group(const Pending *pending, Finding *finding, const AwaitGroup *group, const char *verb)
{
    char text[4 * KIB];
    Writer writer = WRITER_OVER(text);
    size_t shown = 0;
    writer_format(&writer, "%zu %s", group->count, verb);
    VECTOR_EACH (frame, &group->stack)
        if (is_programs(pending, frame->await) && shown++ < SHOWN_METHODS)
            writer_format(&writer, "%s %s (await %d)", shown > 1 ? ", under" : " in",
                          await_name(&pending->graph, frame->await), frame->await->state);
    add_evidence(pending->examination, finding, copy_text(text), 0);
}

/* A semaphore keeps no record of its holders. Whoever is within a method that takes one may be one, unless it stands at
 * the same `await` as these waiters. */
static const AwaitGroup *possible_async_holder(const Pending *pending, const Queue *queue)
{
    for (size_t i = 0; i < pending->groups.count; i++) {
        const Await *guarded = pending->guarded[i];
        Address awaited = pending->groups.items[i].stack.items->await->semaphore;
        if (guarded && awaited != queue->semaphore &&
            !(awaited && guarded->machine.type == queue->guarded->machine.type &&
              guarded->state == queue->guarded->state))
            return &pending->groups.items[i];
    }
    return NULL;
}

static int possible_holding_thread(const Examination *examination, Address semaphore)
{
    CLEANUP(index_deinit) Index seen = {0};
    VECTOR_EACH (thread, &examination->subject->threads) {
        const WaitEdge *edge = wait_graph_edge(&examination->waits, thread->thread.tid);
        const Unwound *stack = subject_stack(examination->subject, thread);
        if (edge && examination->waits.locks.items[edge->lock].address == semaphore)
            continue;
        VECTOR_EACH (frame, &stack->frames) {
            size_t known = seen.count;
            if (frame->managed && index_intern(&seen, frame->pc, known) == known &&
                code_uses_guard(examination->runtime, frame->pc - !frame->exact))
                return thread->thread.tid;
        }
    }
    return 0;
}

static void report_semaphore(const Pending *pending, const Queue *queue)
{
    Address semaphore = queue->semaphore;
    size_t count = queue->count;
    bool is_guard = queue->guarded != NULL;
    Examination *examination = pending->examination;
    const AwaitGroup *holder = is_guard ? possible_async_holder(pending, queue) : NULL;
    int tid = is_guard && !holder ? possible_holding_thread(examination, semaphore) : 0;
    bool hangs = is_guard && !holder && !tid;
    if (!hangs && count < LEAST_CROWD)
        return;
    Finding *finding = add_finding(
        examination, hangs ? KIND_ASYNC_HANG : KIND_CONTENTION,
        format_text("%zu async call%s for System.Threading.SemaphoreSlim at 0x%lx%s", count,
                    count == 1 ? " waits" : "s wait", semaphore,
                    hangs ? ", and nobody is on the way to release it" : " at this moment"),
        copy_text("dumpasync -coalesce"),
        hangs
            ? "find the path that leaves without Release, and put that in a 'finally'; or the call that takes it twice"
            : "look again: if the same calls still wait, find what its holder is waiting for");
    finding->incident.address = semaphore;
    finding->incident.has_address = true;
    size_t shown = 0;
    VECTOR_EACH (group, &pending->groups)
        if (group->stack.items->await->semaphore == semaphore && shown++ < SHOWN_GROUPS)
            add_group(pending, finding, group, "waiting");
    if (holder)
        add_group(pending, finding, holder, "that may hold it, pending");
    if (tid)
        add_evidence(examination, finding, format_text("thread %d may hold it", tid), tid);
}

/* In the order of their largest groups. */
static void judge_semaphores(const Pending *pending)
{
    Runtime *runtime = pending->graph.runtime;
    VECTOR(Queue) queues = {0};
    CLEANUP(index_deinit) Index places = {0};
    for (size_t i = 0; i < pending->groups.count; i++) {
        Address semaphore = pending->groups.items[i].stack.items->await->semaphore;
        if (!semaphore)
            continue;
        size_t place = index_intern(&places, semaphore, queues.count);
        Queue *queue = place < queues.count ? &queues.items[place] : VECTOR_ADD(&queues);
        *queue = (Queue){semaphore, queue->count + pending->groups.items[i].count,
                         queue->guarded ? queue->guarded : pending->guarded[i]};
    }
    size_t judged = 0;
    VECTOR_EACH (queue, &queues)
        if ((queue->guarded || (queue->count >= LEAST_CROWD &&
                                field_number(runtime, object_at(runtime, queue->semaphore), "m_maxCount") == 1)) &&
            judged++ < MAX_JUDGED)
            report_semaphore(pending, queue);
    free(queues.items);
}

/* These locks belong to a thread, and an `await` gives the thread away. */
static void report_left_lock(const Pending *pending, const Lock *lock)
{
    Examination *examination = pending->examination;
    AUTO_FREE char *title = lock_title(lock);
    Finding *finding =
        add_finding(examination, KIND_ASYNC_HANG,
                    format_text("%s is held by thread %d, which has gone back to the thread pool", title, lock->holder),
                    copy_text("dumpasync -coalesce"),
                    "hold it across no 'await', and leave it in a 'finally'; a SemaphoreSlim can be held across one");
    add_lock(finding, lock);
    add_waiters(examination, finding, lock, "it");
    for (size_t i = 0; i < min_u64(pending->groups.count, SHOWN_GROUPS); i++)
        add_group(pending, finding, &pending->groups.items[i], "pending");
}

Error *rule_async_hangs(Examination *examination)
{
    Heap *heap = examination->managed;
    Pending pending = {examination, .graph = await_graph_take(examination->runtime, heap_provider(heap)->graph, false)};
    pending.groups = await_groups(&pending.graph, has_method, NULL);
    AUTO_FREE const Await **guarded = pending.guarded = allocate(pending.groups.count, sizeof(const Await *));
    CLEANUP(index_deinit) Index verdicts = {0};
    size_t before = examination->analysis->findings.count, count = 0;
    for (size_t i = 0; i < pending.groups.count; i++) {
        guarded[i] = find_guarded(examination->runtime, &pending.groups.items[i].stack, &verdicts);
        count += pending.groups.items[i].count;
    }
    judge_semaphores(&pending);
    VECTOR_EACH (lock, &examination->waits.locks)
        if (is_left_behind(examination, lock))
            report_left_lock(&pending, lock);
    await_groups_deinit(&pending.groups);
    await_graph_deinit(&pending.graph);
    return checked(examination, "%s, among %zu pending",
                   examination->analysis->findings.count > before ? "found" : "none", count);
}
