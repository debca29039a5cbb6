#include "stacks/transfers.h"

#include <unistd.h>

#include "base/system.h"
#include "base/text.h"

/* In nanoseconds. */
enum {
    SHORT_TURN = 1000000,
    ENOUGH_RUNNING = 2000000,
    USUAL_WATCH = 100000000,
    LONGEST_WATCH = NANOSECONDS,
    NAP = 30000
};

/* A starved thread in a large transfer is seen blocked after only one turn in six, as its peer soon wakes it. */
enum { ENOUGH_GLIMPSES = 128 };

bool habits_update(Habits *habits, Schedule used, uint64_t now)
{
    if (used.turns == 0 && used.on_processor == 0)
        return false;
    bool brisk = used.turns > 0 && used.on_processor / used.turns < SHORT_TURN;
    if (brisk && (!habits->was_brisk || now - habits->stirred > NANOSECONDS))
        *habits = (Habits){.transfers = habits->transfers};
    habits->was_brisk = brisk;
    habits->stirred = now;
    return !habits->is_known && !habits->transfers;
}

static bool is_pipe_or_socket(const Task *task, int fd)
{
    AUTO_FREE char *path = format_text("%d/fd/%d", task->tid, fd);
    char link[16] = "";
    return readlinkat(task->folder, path, link, sizeof link - 1) > 0 &&
           (text_after(link, "pipe:") || text_after(link, "socket:"));
}

/* A file's write sleeps uninterruptibly, and no stop shortens it. A pipe's does so only for a lock or a page. */
void habits_observe(Habits *habits, const Task *task, const Call *call, char state)
{
    habits->transfers = habits->transfers || (call_is_long_transfer(call) &&
                                              (state != 'D' || is_pipe_or_socket(task, (int)call->arguments[0])));
}

/* While a thread waits for a processor, looking at it tells nothing new; so time alone does not clear it. */
static bool has_shown_itself(Watched *thread, uint64_t elapsed)
{
    Call call;
    Registers registers;
    Schedule schedule;
    char name[THREAD_NAME_BYTES], state;
    if (task_call(thread->task, &call, &registers)) {
        if (call_is_long_transfer(&call) && task_identity(thread->task, name, &state))
            habits_observe(thread->habits, thread->task, &call, state);
        return true;
    }
    if (!task_schedule(thread->task, &schedule) || !schedule.turns)
        return true;
    thread->first = thread->first.turns ? thread->first : schedule;
    thread->habits->glimpses += schedule.turns != thread->habits->glimpsed_turn;
    thread->habits->glimpsed_turn = schedule.turns;
    uint64_t used = schedule.on_processor - thread->first.on_processor;
    if (used >= ENOUGH_RUNNING && used >= SHORT_TURN * (schedule.turns - thread->first.turns))
        return true; /* with shorter turns, it may block between our looks */
    return elapsed > USUAL_WATCH &&
           (thread->habits->glimpses >= ENOUGH_GLIMPSES || schedule.on_processor >= SHORT_TURN * schedule.turns);
}

void transfers_watch(Watched *threads, size_t count)
{
    for (uint64_t start = system_nanoseconds(CLOCK_MONOTONIC), elapsed = 0; count > 0 && elapsed <= LONGEST_WATCH;) {
        elapsed = system_nanoseconds(CLOCK_MONOTONIC) - start;
        for (size_t i = count; i-- > 0;) {
            if (!has_shown_itself(&threads[i], elapsed))
                continue;
            threads[i].habits->is_known = true;
            threads[i] = threads[--count];
        }
        if (count > 0)
            nanosleep(&(struct timespec){.tv_nsec = NAP}, NULL);
    }
}
