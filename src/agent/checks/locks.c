/* --check locks: the hooks, and the misuses that one call shows. */
#include <errno.h>
#include <threads.h>

#include "agent/agent.h"
#include "agent/checks/checks.h"
#include "agent/checks/hook.h"
#include "agent/checks/locks/lockers.h"
#include "agent/checks/locks/order.h"
#include "agent/record_builder.h"
#include "agent/stacks/depot.h"
#include "base/system.h"

#define HOOKED_FOR (1 << CHECK_LOCKS)

enum { NOT_LISTED = -1, MAX_SCANNED_BLOCK = 4 * KIB };

ALWAYS_INLINE Locker *enter(void)
{
    Locker *locker = likely(own_locker) ? own_locker : locker_make();
    if (unlikely(!locker || locker->is_busy))
        return NULL;
    locker->is_busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    return locker;
}

ALWAYS_INLINE void leave(Locker *const *locker)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (*locker)
        (*locker)->is_busy = false;
}

#define ENTER(locker) CLEANUP(leave) Locker *const locker = enter()

static void describe_misuse(Record *record, Writer *verdict, const void *facts)
{
    static const char *const endings[PROBLEM_COUNT] = {
        [PROBLEM_UNLOCK_NOT_HELD] = " was unlocked by a thread that does not hold it",
        [PROBLEM_RELOCK] = " is being locked by the thread that holds it",
        [PROBLEM_DESTROY_HELD] = " was destroyed while it is held",
        [PROBLEM_FREE_HELD] = " is held, and its memory was released",
        [PROBLEM_EXIT_HOLDING] = " is held by a thread that has ended",
        [PROBLEM_WAIT_NOT_HELD] = " is not held by the thread that waits on a condition with it"};
    const Hold *hold = facts;
    hold_write(record, verdict, &(Hold){hold->address, .mode = hold->mode == HOLD_MUTEX ? HOLD_MUTEX : HOLD_WRITE});
    writer_text(verdict, endings[record->incident.problem]);
    lock_add_origin(record, hold->address);
}

static COLD void report_misuse(Problem problem, Hold hold, const Stack *stack)
{
    Report report = report_of_problem(problem);
    report.incident.address = hold.address;
    report.incident.has_address = true;
    report.access = stack;
    report.describe = describe_misuse;
    report.facts = &hold;
    Actor holder;
    if (problem != PROBLEM_EXIT_HOLDING && lockers_find((Range){hold.address, hold.address + 1}, &(Hold){0}, &holder))
        report.actors[ROLE_LOCKED] = holder;
    report_error(&report);
}

ALWAYS_INLINE int find(const Locker *locker, Address lock)
{
    int index = (int)locker->count - 1;
    while (index >= 0 && locker->holds[index].address != lock)
        index--;
    return index;
}

ALWAYS_INLINE void drop(Locker *locker, size_t index)
{
    for (size_t last = locker->count - 1; unlikely(index < last); index++) {
        locker->holds[index] = locker->holds[index + 1];
        locker->owners[index] = locker->owners[index + 1];
    }
    __atomic_store_n(&locker->count, locker->count - 1, __ATOMIC_RELEASE);
}

static NOINLINE void add_order(Locker *locker)
{
    for (size_t i = locker->count - 1; i-- > 0;)
        if (!locker_still_has(locker, i))
            drop(locker, i);
    if (locker->count > 1 && !self.locks_held)
        order_add(locker->holds, locker->count);
}

/* A lock that is only tried, or awaited for a limited time, cannot be where a thread is stuck. */
ALWAYS_INLINE void note_taken(Locker *locker, Hold hold, bool may_block)
{
    int index = find(locker, hold.address);
    if (unlikely(index != NOT_LISTED)) {
        if (locker_still_has(locker, (size_t)index) &&
            (hold.mode == HOLD_READ || (hold.mode == HOLD_MUTEX && !mutex_is_plain(hold.address)))) {
            locker->holds[index].spare++;
            return;
        }
        drop(locker, (size_t)index);
    }
    size_t count = locker->count;
    if (unlikely(count == MAX_HELD)) {
        locker->unlisted++;
        return;
    }
    hold.mark = mark_of(hold.address, hold.mode);
    locker->holds[count] = hold;
    locker->owners[count] = hold.mode == HOLD_READ ? -1 : locker->tid;
    __atomic_store_n(&locker->count, ++count, __ATOMIC_RELEASE);
    if (may_block && count > 1 && count <= MAX_ORDERED && !locker->unlisted &&
        unlikely(!order_is_seen(order_key(locker->holds, count))))
        add_order(locker);
}

/* glibc answers most other ways of waiting for oneself with EDEADLK. */
static NOINLINE void before_blocking(Locker *locker, const Hold *wanted)
{
    int index = find(locker, wanted->address);
    if (index == NOT_LISTED || !locker_still_has(locker, (size_t)index))
        locker_block(locker, wanted, 0);
    else if (wanted->mode == HOLD_MUTEX ? mutex_is_plain(wanted->address)
                                        : wanted->mode == HOLD_WRITE && locker->holds[index].mode == HOLD_READ)
        report_misuse(PROBLEM_RELOCK, *wanted, depot_get(wanted->stack));
}

/* A forked child may clean up after the threads that it has not inherited. */
static bool is_held_by_the_absent(Address lock, HoldMode mode)
{
    int owner = agent.forked ? lock_owner(lock, mode) : 0;
    return owner < 0 || (owner > 0 && SYSTEM_CALL(SYS_tgkill, agent.pid, owner, 0) != 0);
}

/* It may have been taken unseen, as by a wait that was cancelled. */
static NOINLINE bool excuses_unlisted(Locker *locker, Address lock, HoldMode mode)
{
    int owner = lock_owner(lock, mode);
    bool is_own = owner == locker->tid || (owner < 0 && locker->unlisted > 0);
    locker->unlisted -= is_own && locker->unlisted > 0;
    return is_own || is_held_by_the_absent(lock, mode);
}

/* Returns whether the thread held it. */
ALWAYS_INLINE bool note_released(Locker *locker, Address lock, HoldMode mode)
{
    int index = find(locker, lock);
    if (unlikely(index == NOT_LISTED))
        return excuses_unlisted(locker, lock, mode);
    if (unlikely(locker->holds[index].spare > 0))
        locker->holds[index].spare--;
    else
        drop(locker, (size_t)index);
    return true;
}

#define HOLD_OF(name, lock, way) ((Hold){(Address)(lock), .stack = CALLER_STACK(API_##name)->id, .mode = (way)})
#define HAS_IT(result) ((result) == 0 || (result) == EOWNERDEAD)

/* Further arguments are integers or pointers, or are absent, so they can be passed on as words. */
#define HOOK_TRYING(name, way)                                   \
    HOOK(int, name, void *lock, void *second, void *third)       \
    {                                                            \
        ENTER(locker);                                           \
        int result = REAL(name)(lock, second, third);            \
        if (locker && HAS_IT(result))                            \
            note_taken(locker, HOLD_OF(name, lock, way), false); \
        return result;                                           \
    }

/* The order is noted once the lock is had, so that a cycle which does deadlock is reported only as that. */
#define HOOK_LOCKING(name, attempt, busy, way)        \
    HOOK_TRYING(attempt, way)                         \
    HOOK(int, name, void *lock)                       \
    {                                                 \
        ENTER(locker);                                \
        if (unlikely(!locker))                        \
            return REAL(name)(lock);                  \
        Hold hold = HOLD_OF(name, lock, way);         \
        int result = REAL(attempt)(lock, NULL, NULL); \
        if (unlikely(result == (busy))) {             \
            before_blocking(locker, &hold);           \
            result = REAL(name)(lock);                \
            locker_unblock(locker);                   \
        }                                             \
        if (likely(HAS_IT(result)))                   \
            note_taken(locker, hold, true);           \
        return result;                                \
    }

#define HOOK_UNLOCKING(name, way)                                                                                   \
    HOOK(int, name, void *lock)                                                                                     \
    {                                                                                                               \
        ENTER(locker);                                                                                              \
        if (locker && unlikely(!note_released(locker, (Address)lock, way)))                                         \
            report_misuse(PROBLEM_UNLOCK_NOT_HELD, (Hold){(Address)lock, .mode = (way)}, CALLER_STACK(API_##name)); \
        return REAL(name)(lock);                                                                                    \
    }

static bool is_held(Address lock, HoldMode mode)
{
    return lock_owner(lock, mode) && lockers_find((Range){lock, lock + 1}, &(Hold){0}, &(Actor){0});
}

#define HOOK_DESTROYING(name, way)                                                                               \
    HOOK(int, name, void *lock)                                                                                  \
    {                                                                                                            \
        if (is_held((Address)lock, way))                                                                         \
            report_misuse(PROBLEM_DESTROY_HELD, (Hold){(Address)lock, .mode = (way)}, CALLER_STACK(API_##name)); \
        else                                                                                                     \
            mark_wipe((Address)lock, way);                                                                       \
        return REAL(name)(lock);                                                                                 \
    }

/* The thread is not busy during the wait, from which it may be cancelled. */
static void before_waiting(Hold hold)
{
    ENTER(locker);
    if (locker && !note_released(locker, hold.address, HOLD_MUTEX))
        report_misuse(PROBLEM_WAIT_NOT_HELD, hold, depot_get(hold.stack));
}

static void after_waiting(Hold hold)
{
    ENTER(locker);
    if (locker && lock_owner(hold.address, HOLD_MUTEX) == locker->tid)
        note_taken(locker, hold, true);
}

#define HOOK_WAITING(name)                                                  \
    HOOK(int, name, void *condition, void *lock, void *third, void *fourth) \
    {                                                                       \
        Hold hold = HOLD_OF(name, lock, HOLD_MUTEX);                        \
        before_waiting(hold);                                               \
        int result = REAL(name)(condition, lock, third, fourth);            \
        after_waiting(hold);                                                \
        return result;                                                      \
    }

HOOK_LOCKING(pthread_mutex_lock, pthread_mutex_trylock, EBUSY, HOLD_MUTEX)
HOOK_LOCKING(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, EBUSY, HOLD_READ)
HOOK_LOCKING(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, EBUSY, HOLD_WRITE)
HOOK_LOCKING(mtx_lock, mtx_trylock, thrd_busy, HOLD_MUTEX)
HOOK_TRYING(pthread_mutex_timedlock, HOLD_MUTEX)
HOOK_TRYING(pthread_mutex_clocklock, HOLD_MUTEX)
HOOK_TRYING(pthread_rwlock_timedrdlock, HOLD_READ)
HOOK_TRYING(pthread_rwlock_clockrdlock, HOLD_READ)
HOOK_TRYING(pthread_rwlock_timedwrlock, HOLD_WRITE)
HOOK_TRYING(pthread_rwlock_clockwrlock, HOLD_WRITE)
HOOK_TRYING(mtx_timedlock, HOLD_MUTEX)
HOOK_UNLOCKING(pthread_mutex_unlock, HOLD_MUTEX)
HOOK_UNLOCKING(pthread_rwlock_unlock, HOLD_WRITE)
HOOK_UNLOCKING(mtx_unlock, HOLD_MUTEX)
HOOK_DESTROYING(pthread_mutex_destroy, HOLD_MUTEX)
HOOK_DESTROYING(pthread_rwlock_destroy, HOLD_WRITE)
HOOK_DESTROYING(mtx_destroy, HOLD_MUTEX)
HOOK_WAITING(pthread_cond_wait)
HOOK_WAITING(pthread_cond_timedwait)
HOOK_WAITING(pthread_cond_clockwait)
HOOK_WAITING(cnd_wait)
HOOK_WAITING(cnd_timedwait)

HOOK(int, pthread_join, pthread_t thread, void **result)
{
    Locker *locker = enter();
    if (locker)
        locker_block(locker, &HOLD_OF(pthread_join, NULL, HOLD_MUTEX), thread);
    leave(&locker);
    int error = REAL(pthread_join)(thread, result);
    if (locker)
        locker_unblock(locker);
    return error;
}

/* That spares most blocks a look at every thread. */
static bool may_have_held_lock(Range block)
{
    if (block.end - block.start > MAX_SCANNED_BLOCK)
        return true;
    for (Address at = align_up(block.start, sizeof(uint64_t)); at + sizeof(uint64_t) <= block.end;
         at += sizeof(uint64_t)) {
        uint64_t word = peek(at);
        for (HoldMode mode = HOLD_MUTEX; is_mark(word) && mode <= HOLD_READ; mode++) {
            Address lock = at - mark_place(0, mode);
            if (word >> MARK_SERIAL_BITS == mark_prefix(lock) && lock_owner(lock, mode))
                return true;
        }
    }
    return false;
}

static void block_ends(Range block, const Stack *stack)
{
    Hold hold;
    if (may_have_held_lock(block) && lockers_find(block, &hold, &(Actor){0}))
        report_misuse(PROBLEM_FREE_HELD, hold, stack);
}

/* A robust mutex is made for that. */
static void thread_exit(void)
{
    for (size_t i = 0; own_locker && i < own_locker->count; i++) {
        Hold hold = own_locker->holds[i];
        if (locker_still_has(own_locker, i) && !(hold.mode == HOLD_MUTEX && mutex_is_robust(hold.address)))
            report_misuse(PROBLEM_EXIT_HOLDING, hold, depot_get(hold.stack));
    }
    locker_end();
}

const Check locks_check = {{[CHECK_AFTER_FORK] = lockers_after_fork, [CHECK_THREAD_EXIT] = thread_exit},
                           .block_ends = block_ends};
