/* The rules about locks. */
#include "analyze/rules.h"

#include <linux/futex.h>
#include <stdlib.h>

#include "base/text.h"
#include "waits/wait.h"

enum { SHOWN_WAITERS = 3, LEAST_FRAMEWORK_WAITERS = 8 };

static char *thread_title(const Examination *examination, int tid)
{
    const SubjectThread *thread = subject_thread(examination->subject, tid);
    return stack_thread_title(
        &(CallStack){.tid = tid, .thread_name = thread && thread->name[0] ? (char *)thread->name : NULL});
}

void add_lock(Finding *finding, const Lock *lock)
{
    Lock copy = lock_copy(lock);
    *VECTOR_ADD(&finding->locks) = copy;
}

static char *cycle_verdict(const Examination *examination, const WaitCycle *cycle)
{
    const Lock *locks = examination->waits.locks.items;
    AUTO_FREE char *first = lock_title(&locks[cycle->items[0].lock]),
                   *who = thread_title(examination, cycle->items[0].tid),
                   *last = lock_title(&locks[cycle->items[cycle->count - 1].lock]);
    return cycle->count == 1 ? format_text("%s waits for %s, which it holds itself", who, first)
           : cycle->count == 2
               ? format_text("2 threads wait for each other, through %s and %s", first, last)
               : format_text("%zu threads wait for each other in a ring, from %s to %s", cycle->count, first, last);
}

static void report_cycle(Examination *examination, const WaitCycle *cycle)
{
    const WaitGraph *graph = &examination->waits;
    bool joins = false;
    VECTOR_EACH (edge, cycle)
        joins |= graph->locks.items[edge->lock].kind == WAIT_JOIN;
    Finding *finding = add_finding(
        examination, KIND_DEADLOCK, cycle_verdict(examination, cycle), copy_text("locks -stacks"),
        joins               ? "hold no lock while joining a thread that may need it"
        : cycle->count == 1 ? "find the caller that has locked it already, or the path that left without unlocking"
                            : "take these locks in one order everywhere, or let go of one before taking the next");
    VECTOR_EACH (edge, cycle) {
        const Lock *lock = &graph->locks.items[edge->lock];
        AUTO_FREE char *waiter = thread_title(examination, edge->tid), *title = lock_title(lock),
                       *holder = thread_title(examination, lock->holder);
        add_lock(finding, lock);
        add_evidence(examination, finding,
                     lock->kind == WAIT_JOIN ? format_text("%s waits for %s to end", waiter, holder)
                                             : format_text("%s waits for %s, held by %s", waiter, title, holder),
                     edge->tid);
    }
    size_t stuck = 0;
    VECTOR_EACH (edge, &graph->edges)
        stuck += wait_cycle_has(cycle, wait_graph_end(graph, edge));
    if (stuck > cycle->count)
        add_evidence(examination, finding,
                     format_text("threads that are stuck behind these: %zu", stuck - cycle->count), 0);
}

static bool is_unfollowed(const Lock *lock)
{
    return wait_is_lock(lock->kind) && (lock->holder_kind == HOLDER_UNKNOWN || lock->holder_kind == HOLDER_READERS);
}

/* Nobody is left to unlock it, whatever its memory says. */
static bool hangs_alone(const Examination *examination)
{
    const WaitGraph *graph = &examination->waits;
    return examination->subject->threads.count == 1 && graph->edges.count == 1 && !graph->edges.items->is_timed &&
           is_unfollowed(graph->locks.items) &&
           (examination->subject->threads.items->thread.call.arguments[1] & FUTEX_PRIVATE_FLAG) &&
           graph->locks.items->kind != WAIT_FILE_LOCK;
}

static void report_lone_hang(Examination *examination)
{
    const Lock *lock = examination->waits.locks.items;
    AUTO_FREE char *title = lock_title(lock);
    Finding *finding =
        add_finding(examination, KIND_DEADLOCK,
                    format_text("its only thread waits for %s, which nobody else can unlock", title), copy_text("bt"),
                    "look for an outer frame that holds it, as beneath a signal handler; or a fork while it was held; "
                    "or damage to its memory");
    add_lock(finding, lock);
    add_waiters(examination, finding, lock, "it");
}

/* The kernel refuses a priority-inheriting mutex that would close a cycle or whose holder is gone, and libc then
 * sleeps without it. */
static bool is_refused(const WaitGraph *graph, const WaitEdge *edge)
{
    const Lock *lock = &graph->locks.items[edge->lock];
    return lock->is_refused && !edge->is_timed;
}

static void report_refusal(Examination *examination, const WaitEdge *refused)
{
    const WaitGraph *graph = &examination->waits;
    AUTO_FREE char *who = thread_title(examination, refused->tid);
    Finding *finding = add_finding(examination, KIND_DEADLOCK,
                                   format_text("%s sleeps for ever: the kernel has refused it a priority-inheriting "
                                               "mutex, whose holder waits for it or is gone",
                                               who),
                                   copy_text("locks -stacks"),
                                   "take these locks in one order everywhere, and let no thread end with one held");
    add_evidence(examination, finding, format_text("%s was refused", who), refused->tid);
    VECTOR_EACH (lock, &graph->locks) {
        if (lock->holder_kind != HOLDER_THREAD || lock->holder != refused->tid)
            continue;
        AUTO_FREE char *title = lock_title(lock), *what = format_text("%s, held by %s", title, who);
        add_lock(finding, lock);
        add_waiters(examination, finding, lock, what);
    }
}

Error *rule_deadlocks(Examination *examination)
{
    size_t before = examination->analysis->findings.count;
    const WaitGraph *graph = &examination->waits;
    VECTOR_EACH (cycle, &graph->cycles)
        report_cycle(examination, cycle);
    VECTOR_EACH (edge, &graph->edges)
        if (is_refused(graph, edge))
            report_refusal(examination, edge);
    if (hangs_alone(examination) && !is_refused(graph, graph->edges.items))
        report_lone_hang(examination);
    if (examination->analysis->findings.count > before)
        return checked(examination, "found");
    size_t unfollowed = 0, signalled = 0;
    VECTOR_EACH (edge, &graph->edges) {
        const Lock *lock = &graph->locks.items[edge->lock];
        unfollowed += !edge->is_timed && is_unfollowed(lock) && !is_runtimes_own(examination, lock);
        signalled += !edge->is_timed && wait_is_signal(lock->kind);
    }
    AUTO_FREE char *reason =
        format_text("the holders of some locks are unknown; threads that wait for those: %zu", unfollowed);
    if (unfollowed)
        return not_checked(examination, reason);
    return signalled ? checked(examination,
                               "none on locks; condition variables, semaphores and futexes cannot be followed, and %zu "
                               "of %zu threads wait on those without a timeout",
                               signalled, examination->subject->threads.count)
                     : checked(examination, "none");
}

void add_waiters(Examination *examination, Finding *finding, const Lock *lock, const char *what)
{
    CLEANUP(index_deinit) Index stacks = {0};
    VECTOR_EACH (tid, &lock->waiters) {
        size_t stack = subject_thread(examination->subject, *tid)->stack, twins = 0;
        if (stacks.count == SHOWN_WAITERS || index_intern(&stacks, stack, (size_t)*tid) != (size_t)*tid)
            continue;
        VECTOR_EACH (other, &lock->waiters)
            twins += other != tid && subject_thread(examination->subject, *other)->stack == stack;
        AUTO_FREE char *title = thread_title(examination, *tid);
        add_evidence(examination, finding,
                     twins ? format_text("%s and %zu more wait for %s", title, twins, what)
                           : format_text("%s waits for %s", title, what),
                     *tid);
    }
}

Error *rule_lost_holders(Examination *examination)
{
    size_t count = 0;
    VECTOR_EACH (lock, &examination->waits.locks) {
        if (lock->holder_kind != HOLDER_GONE)
            continue;
        AUTO_FREE char *title = lock_title(lock);
        Finding *finding = add_finding(
            examination, KIND_ORPHANED_LOCK,
            lock->holder ? format_text("%s is held by thread %d, which is gone", title, lock->holder)
                         : format_text("%s is held by a thread that is gone", title),
            copy_text("locks -stacks"),
            lock->is_managed
                ? "find where it is entered and not left: without a 'finally', or across an 'await'"
                : "find where a thread ends, is cancelled or forks with it held; or else its memory was overwritten");
        add_lock(finding, lock);
        add_waiters(examination, finding, lock, "it");
        count++;
    }
    return checked(examination, "%s", count ? "found" : "none");
}

static bool is_explained(const WaitGraph *graph, const Lock *lock)
{
    size_t end = wait_graph_end(graph, wait_graph_edge(graph, lock->waiters.items[0]));
    bool is_in_cycle = false;
    VECTOR_EACH (cycle, &graph->cycles)
        is_in_cycle |= wait_cycle_has(cycle, end);
    return is_in_cycle || graph->locks.items[end].holder_kind == HOLDER_GONE ||
           is_refused(graph, wait_graph_edge(graph, graph->locks.items[end].waiters.items[0]));
}

static bool is_any_running(const Subject *subject)
{
    VECTOR_EACH (thread, &subject->threads)
        if (thread->thread.call.number == NO_CALL)
            return true;
    return false;
}

static const Unwound *stack_of(const Examination *examination, int tid)
{
    return subject_stack(examination->subject, subject_thread(examination->subject, tid));
}

bool is_runtimes_own(const Examination *examination, const Lock *lock)
{
    if (lock->is_managed || !examination->subject->scene.runtime)
        return false;
    const Unwound *stack = stack_of(examination, lock->waiters.items[0]);
    VECTOR_EACH (frame, &stack->frames) {
        const RecordModule *module = frame->managed ? NULL : scene_module_at(&examination->subject->scene, frame->pc);
        if (!module || !is_runtime_library(module->path))
            return module && is_part_of_dotnet(module->path);
    }
    return false;
}

static bool has_name(const RecordFrame *frame, const char *start)
{
    return frame->managed && frame->managed->function && text_after(frame->managed->function, start);
}

bool is_left_behind(const Examination *examination, const Lock *lock)
{
    if (!lock->is_managed || lock->holder_kind != HOLDER_THREAD)
        return false;
    const Unwound *stack = stack_of(examination, lock->holder);
    for (size_t i = 1; i < stack->frames.count; i++)
        if (has_name(&stack->frames.items[i], "System.Threading.PortableThreadPool"))
            return has_name(&stack->frames.items[i - 1], "System.Threading.LowLevelLifoSemaphore.Wait");
    return false;
}

/* A few threads meet at the locks of a busy runtime or framework all the time. */
static bool is_routine(const Examination *examination, const Lock *lock)
{
    if (!lock->is_managed || lock->waiters.count >= LEAST_FRAMEWORK_WAITERS)
        return is_runtimes_own(examination, lock);
    const Unwound *stack = stack_of(examination, lock->waiters.items[0]);
    VECTOR_EACH (frame, &stack->frames)
        if (frame->managed && frame->managed->module.name && !is_part_of_dotnet(frame->managed->module.name))
            return false;
    return true;
}

/* One thread that waits for a busy holder is the normal use of a lock. */
static bool is_contended(const Examination *examination, const Lock *lock)
{
    const SubjectThread *holder =
        lock->holder_kind == HOLDER_THREAD ? subject_thread(examination->subject, lock->holder) : NULL;
    return wait_is_lock(lock->kind) && !is_explained(&examination->waits, lock) && !is_left_behind(examination, lock) &&
           !is_routine(examination, lock) && !hangs_alone(examination) &&
           (lock->waiters.count > 1 || !is_any_running(examination->subject) ||
            (holder && holder->thread.call.number != NO_CALL) || lock->holder_kind == HOLDER_PROCESS ||
            lock->holder_kind == HOLDER_READERS || lock->kind == WAIT_FILE_LOCK);
}

static int compare_waiters(const void *left, const void *right)
{
    size_t a = ((const Finding *)left)->locks.items->waiters.count,
           b = ((const Finding *)right)->locks.items->waiters.count;
    return (a < b) - (a > b);
}

static void report_contention(Examination *examination, const Lock *lock)
{
    AUTO_FREE char *title = lock_title(lock), *holder = thread_title(examination, lock->holder);
    Finding *finding =
        add_finding(examination, KIND_CONTENTION,
                    format_text("%zu thread%s for %s at this moment", lock->waiters.count,
                                lock->waiters.count == 1 ? " waits" : "s wait", title),
                    copy_text("locks -stacks"), "'inquest profile' shows whether that lasts, and what it costs");
    add_lock(finding, lock);
    if (lock->holder_kind == HOLDER_THREAD)
        add_evidence(examination, finding, format_text("%s holds it", holder), lock->holder);
    else
        add_evidence(examination, finding,
                     lock->holder_kind == HOLDER_PROCESS
                         ? format_text(target_is_live(examination->subject->target)
                                           ? "process %d holds it"
                                           : "thread %d holds it, which is of another process or has ended",
                                       lock->holder)
                         : copy_text(lock->holder_kind == HOLDER_READERS
                                         ? "readers hold it, and it keeps no record of them"
                                         : "its holder is unknown"),
                     0);
    add_waiters(examination, finding, lock, "it");
}

Error *rule_contention(Examination *examination)
{
    FindingList *findings = &examination->analysis->findings;
    size_t before = findings->count;
    VECTOR_EACH (lock, &examination->waits.locks)
        if (is_contended(examination, lock))
            report_contention(examination, lock);
    if (findings->count > before)
        qsort(findings->items + before, findings->count - before, sizeof(Finding), compare_waiters);
    return checked(examination, "%s",
                   findings->count > before ? "found"
                   : examination->runtime   ? "none on monitors or other locks"
                                            : "none on mutexes, rwlocks or file locks");
}
