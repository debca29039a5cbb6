#include "stacks/transfers.h"

#include "base/system.h"

/* In nanoseconds. */
enum { SHORT_TURN = 1000000, ENOUGH_RUNNING = 2000000, LONGEST_WATCH = 100000000, NAP = 30000 };

bool habits_update(Habits *habits, Schedule used, uint64_t now)
{
    if (used.turns == 0 && used.on_processor == 0)
        return false;
    bool brisk = used.turns > 0 && used.on_processor / used.turns < SHORT_TURN;
    if (brisk && (!habits->was_brisk || now - habits->stirred > NANOSECONDS))
        habits->is_known = false;
    habits->was_brisk = brisk;
    habits->stirred = now;
    return !habits->is_known && !habits->transfers;
}

void habits_observe(Habits *habits, const Call *call, char state)
{
    habits->transfers |= state == 'S' && call_is_long_transfer(call);
}

static bool has_shown_itself(Watched *thread)
{
    Call call;
    Registers registers;
    Schedule schedule;
    char name[THREAD_NAME_BYTES], state = 'S';
    if (task_call(thread->task, &call, &registers)) {
        /* A file's write sleeps uninterruptibly, and no stop shortens it. */
        if (call_is_long_transfer(&call) && task_identity(thread->task, name, &state))
            habits_observe(thread->habits, &call, state == 'D' ? 'D' : 'S');
        return true;
    }
    if (!task_schedule(thread->task, &schedule))
        return true;
    thread->first = thread->first.turns ? thread->first : schedule;
    uint64_t used =
        schedule.on_processor - thread->first.on_processor; /* with short turns, it blocks between our looks */
    return !schedule.turns || (used >= ENOUGH_RUNNING && used >= SHORT_TURN * (schedule.turns - thread->first.turns));
}

void transfers_watch(Watched *threads, size_t count)
{
    for (uint64_t start = system_nanoseconds(CLOCK_MONOTONIC); count > 0;) {
        bool is_late = system_nanoseconds(CLOCK_MONOTONIC) - start > LONGEST_WATCH;
        for (size_t i = count; i-- > 0;) {
            if (!has_shown_itself(&threads[i]) && !is_late)
                continue;
            threads[i].habits->is_known = true;
            threads[i] = threads[--count];
        }
        if (count > 0)
            nanosleep(&(struct timespec){.tv_nsec = NAP}, NULL);
    }
}
