#include "agent/leaks/leaks.h"

#include "agent/leaks/roots.h"
#include "agent/leaks/view.h"
#include "agent/lock.h"
#include "agent/report.h"
#include "agent/stacks/depot.h"

enum { LISTED_HOLDERS = 10 };

static void report_census(const Census *census)
{
    LeakFacts totals[LEAK_CLASS_COUNT] = {0};
    size_t listed = 0, limit = agent.options.leak_limit ? agent.options.leak_limit : SIZE_MAX;
    for (size_t i = 0; i < census->count; i++) {
        const CensusGroup *group = &census->groups[i];
        leak_facts_add(&totals[group->facts.leak_class], &group->facts);
        totals[group->facts.leak_class].source = SOURCE_HEAP; /* pool blocks are just blocks here */
        if ((leak_is_lost(&group->facts) ||
             (group->facts.leak_class == LEAK_REACHABLE && agent.options.leaks == LEAKS_ALL)) &&
            listed++ < limit)
            report_leak(depot_get(group->stack), &group->facts, NOTICED_AT_EXIT);
    }
    report_leak_totals(totals);
}

static void halt_and_check(void)
{
    const HaltedThread *others;
    locks_acquire_all(); /* so that no thread halts with the heap's lists half changed */
    bool halted = halt_others(&others) == 0;
    locks_release_all();
    CLEANUP(census_deinit) Census census = {0};
    if (halted && roots_judge(&census, others))
        report_census(&census);
    else
        report_leak_totals(NULL);
}

void leaks_report_holders(void)
{
    HeapView view = own_view();
    CLEANUP(census_deinit) Census census;
    if (!census_take(&census, &view))
        return;
    for (size_t i = 0; i < census.count && i < LISTED_HOLDERS; i++)
        report_leak(depot_get(census.groups[i].stack), &census.groups[i].facts, NOTICED_AT_CRASH);
}

void leaks_check(void)
{
    static atomic_flag done = ATOMIC_FLAG_INIT;
    if (agent.options.leaks == LEAKS_OFF || directory.own_malloc || atomic_flag_test_and_set(&done))
        return;
    if (self.locks_held)
        report_leak_totals(NULL);
    else /* a thread that was halted in the middle of a report would keep ours from being made */
        report_exclusively(halt_and_check);
}
