#include "agent/checks/locks/lockers.h"

#include "agent/agent.h"
#include "agent/checks/locks/cycle.h"
#include "agent/lock.h"
#include "agent/region.h"
#include "agent/stacks/depot.h"
#include "agent/threads.h"
#include "base/system.h"

__thread Locker *own_locker;
static __thread bool has_ended, is_counted;

static _Atomic size_t locker_count;
static _Atomic int blocked_holders;

#define EACH_LOCKER(locker) \
    for (Locker *locker = region_base(REGION_LOCKERS), *end_ = (locker) + locker_count; (locker) < end_; (locker)++)

static Locker *take_unused(void)
{
    EACH_LOCKER (locker)
        if (!locker->thread)
            return locker;
    if (!region_reach(REGION_LOCKERS, (locker_count + 1) * sizeof(Locker)))
        return NULL;
    return (Locker *)region_base(REGION_LOCKERS) + locker_count++;
}

Locker *locker_make(void)
{
    if (has_ended || self.locks_held || agent_in_borrowed_process())
        return NULL;
    threads_register();
    HOLD_LOCK(LOCK_CHECKS);
    Locker *locker = own_locker = take_unused();
    if (locker) {
        locker->thread = pthread_self();
        locker->number = self.number;
        locker->tid = (int)SYSTEM_CALL(SYS_gettid);
    }
    return locker;
}

static void clear(Locker *locker)
{
    locker->count = locker->unlisted = 0;
    locker->blocked += locker->blocked % 2;
    locker->is_busy = false;
    locker->thread = 0;
}

void locker_end(void)
{
    has_ended = true;
    if (!own_locker)
        return;
    locker_unblock(own_locker); /* it may have been cancelled in a join */
    HOLD_LOCK(LOCK_CHECKS);
    clear(own_locker);
    own_locker = NULL;
}

void lockers_after_fork(void)
{
    blocked_holders = 0;
    EACH_LOCKER (locker)
        if (locker != own_locker)
            clear(locker);
    if (own_locker) {
        own_locker->number = self.number;
        own_locker->tid = agent.pid;
    }
}

bool locker_still_has(const Locker *locker, size_t index)
{
    const Hold *hold = &locker->holds[index];
    return hold_has_lock(hold) && lock_owner(hold->address, hold->mode) == locker->owners[index];
}

bool lockers_find(Range range, Hold *hold, Actor *holder)
{
    EACH_LOCKER (locker) {
        for (size_t i = 0; i < __atomic_load_n(&locker->count, __ATOMIC_ACQUIRE); i++) {
            *hold = locker->holds[i];
            *holder = (Actor){depot_get(hold->stack), locker->number};
            if (range_holds(range, hold->address) && locker_still_has(locker, i) &&
                hold->address == locker->holds[i].address)
                return true;
        }
    }
    return false;
}

/* What of `holder`'s the waiter needs, or NULL. */
static const Hold *obstacle(const Locker *waiter, const Locker *holder)
{
    static const Hold its_end;
    if (!waiter->wanted.address)
        return waiter->joined == holder->thread ? &its_end : NULL;
    for (size_t i = 0; i < holder->count; i++)
        if (holds_conflict(&waiter->wanted, &holder->holds[i]) && locker_still_has(holder, i))
            return &holder->holds[i];
    return NULL;
}

/* A blocked thread changes nothing, so if none has moved since the search saw it, all were blocked at once. */
static void trace_ring(Cycle *cycle, Locker *first, Locker *last)
{
    first->waiter = last;
    Locker *locker = first;
    do {
        const Hold *held = obstacle(locker->waiter, locker);
        if (!held || locker->reported == locker->seen)
            break;
        cycle_add(cycle, held, &locker->wanted, locker->number);
    } while ((locker = locker->waiter) != first);
    bool is_whole = locker == first;
    for (size_t i = 0; i < cycle->length; i++, locker = locker->waiter)
        is_whole &= locker->blocked == locker->seen;
    cycle->length = is_whole ? cycle->length : 0;
    for (size_t i = 0; i < cycle->length; i++, locker = locker->waiter)
        locker->reported = locker->seen;
}

static void search(Locker *first, Cycle *cycle)
{
    HOLD_LOCK(LOCK_CHECKS);
    first->seen = first->blocked;
    Locker *tail = first;
    for (Locker *waiter = first; waiter && cycle->length == 0; waiter = waiter->next_found) {
        if (waiter != first && obstacle(waiter, first))
            trace_ring(cycle, first, waiter);
        EACH_LOCKER (holder) {
            uint32_t blocked = holder->blocked;
            if (blocked % 2 == 0 || holder == tail || holder->next_found || !obstacle(waiter, holder))
                continue;
            holder->seen = blocked;
            holder->waiter = waiter;
            tail = tail->next_found = holder;
        }
    }
    for (Locker *found = first, *next; found; found = next) {
        next = found->next_found;
        found->next_found = NULL;
    }
}

static NOINLINE void look_for_deadlock(Locker *locker)
{
    Cycle cycle;
    cycle.length = cycle.identity = 0;
    search(locker, &cycle);
    if (cycle.length > 0)
        cycle_report(&cycle, PROBLEM_DEADLOCK);
}

/* The last thread to come sees all the others. Most waits are for a holder that runs. */
void locker_block(Locker *locker, const Hold *wanted, pthread_t joined)
{
    locker_unblock(locker);
    locker->wanted = *wanted;
    locker->joined = joined;
    locker->blocked++;
    is_counted = locker->count > 0;
    int others = is_counted ? blocked_holders++ : blocked_holders;
    if ((others > 0 || joined) && !self.locks_held)
        look_for_deadlock(locker);
}

void locker_unblock(Locker *locker)
{
    if (locker->blocked % 2 == 0)
        return;
    locker->blocked++;
    if (is_counted)
        blocked_holders--;
}
