/* Joins the guarded heap, the check for leaks and those of --check to the agent's life. */
#include "agent/checker.h"

#include <stdio.h>

#include "agent/checks/checks.h"
#include "agent/heap/heap.h"
#include "agent/heap/statistics.h"
#include "agent/intercept/next.h"
#include "agent/intercept/operators.h"
#include "agent/intercept/other_allocators.h"
#include "agent/leaks/leaks.h"
#include "agent/leaks/snapshots.h"
#include "agent/modules.h"
#include "agent/production/production.h"
#include "agent/production/sampling.h"
#include "agent/report.h"
#include "agent/settings.h"
#include "agent/stacks/depot.h"

/* A large server must not pay for a check of its whole heap each time that it forks to run a command. */
enum { MAX_INHERITED_SWEEP = 16 * MIB };

static void prepare(void)
{
    directory.own_malloc = !next_we_are_first("malloc");
    settings_complete_for_heap();
    directory.frames = agent.options.frames;
    directory.sampled = agent.options.production;
    depot_init();
    if (agent.options.production)
        production_init();
    heap_init();
    operators_init();
}

static void start(void)
{
    if (agent.options.skip) {
        production_start();
        return;
    }
    snapshots_init();
    if (!directory.own_malloc)
        other_allocators_take_over();
    else if (dynamic_search(dynamic_first(), "__sanitizer_print_stack_trace", NULL))
        report_unchecked(modules_program_path(), OBSTACLE_SANITIZER);
    else
        report_unchecked(modules_program_path(), OBSTACLE_OWN_MALLOC);
    checks_start();
    if (agent.options.production)
        production_start();
}

static void after_fork(void)
{
    heap_after_fork();
    snapshots_after_fork();
    checks_tell(CHECK_AFTER_FORK);
    if (agent.options.production)
        sampling_after_fork();
}

/* glibc keeps the stack for another thread, and drops all but its last 16K. Pointers left there would hide leaks. */
static NOINLINE void wipe_dead_frames(void)
{
    Address here = (Address)__builtin_frame_address(0);
    if (agent.options.leaks == LEAKS_OFF || here <= self.stacks.own.start + PAGE_BYTES || here >= self.stacks.own.end)
        return;
    volatile uint64_t dead[min_u64(here - self.stacks.own.start - PAGE_BYTES, 20UL * KIB) / sizeof(uint64_t) + 1];
    for (size_t i = 0; i < COUNT_OF(dead); i++)
        dead[i] = 0;
}

static void thread_exit(void)
{
    checks_tell(CHECK_SETTLE);
    checks_tell(CHECK_THREAD_EXIT);
    heap_thread_exit();
    wipe_dead_frames();
}

static void before_exec(void)
{
    if (agent.options.skip)
        return;
    checks_tell(CHECK_SETTLE);
    heap_publish_counts();
    bool affordable = !agent.forked || heap_totals().mapped_bytes <= MAX_INHERITED_SWEEP;
    if (affordable && heap_sweep(NOTICED_AT_EXIT, NULL))
        report_die();
}

static void watch_module(const void *map)
{
    heap_flag(map, SLOT_WATCHED);
}

static bool claim_fault(int number, const siginfo_t *info, ucontext_t *context)
{
    return heap_claim_fault(number, info, context) || checks_claim_fault(number, info, context);
}

static void before_crash(const ucontext_t *context)
{
    heap_before_crash(context);
    checks_tell(CHECK_CRASH);
}

static int finish(int status, Ending ending)
{
    static atomic_flag finished = ATOMIC_FLAG_INIT;
    checks_tell(CHECK_SETTLE);
    heap_publish_counts();
    bool fatal = heap_sweep(NOTICED_AT_EXIT, NULL);
    if (ending == ENDING_WITH_FLUSH)
        fcloseall(); /* the very clean-up that exit would do next, while the threads that it may need still run */
    if (fatal && agent.options.die_by_signal)
        report_die();
    if (!atomic_flag_test_and_set(&finished)) { /* quick_exit's handlers may call _exit */
        checks_tell(CHECK_FINISH);
        snapshots_at_exit();
        if (agent.options.stats && !directory.own_malloc)
            statistics_report();
    }
    if (ending != ENDING_LATER && !fatal)
        leaks_check();
    return report_conclude(status, fatal);
}

const Checker *const checker =
    &(const Checker){prepare,      start,       after_fork,   thread_exit, before_exec, heap_publish_counts,
                     watch_module, claim_fault, before_crash, finish};
