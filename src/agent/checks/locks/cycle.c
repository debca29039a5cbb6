#include "agent/checks/locks/cycle.h"

#include "agent/record_builder.h"
#include "agent/stacks/depot.h"

/* A longer cycle gets one stack for each step. */
enum { DETAILED_STEPS = 8 };

/* Whichever step closes it, a cycle is the same. */
void cycle_add(Cycle *cycle, const Hold *held, const Hold *wanted, uint32_t thread)
{
    TraceView trace = trace_view_of(depot_get(wanted->stack));
    cycle->identity += trace_hash(&trace, TELLING_FRAMES);
    if (cycle->length < SHOWN_STEPS)
        cycle->steps[cycle->length] =
            (Step){held->address, wanted->address, held->stack, held->mode, wanted->stack, wanted->mode, thread};
    cycle->length++;
}

static void describe_step(Record *record, const Step *step, bool in_detail)
{
    const Hold held = {step->held, .mode = step->held_mode}, wanted = {step->wanted, .mode = step->wanted_mode};
    Writer text = record_add_evidence(record, (Actor){depot_get(step->stack), step->thread});
    record_name_thread(&text, step->thread);
    writer_text(&text, record->incident.kind == KIND_DEADLOCK ? " waits for " : " took ");
    if (step->wanted)
        hold_write(record, &text, &wanted);
    else
        writer_text(&text, "a thread to end");
    if (!step->held)
        return;
    writer_text(&text, " while holding ");
    hold_write(record, &text, &held);
    if (!in_detail)
        return;
    text = record_add_evidence(record, (Actor){depot_get(step->held_stack), step->thread});
    writer_text(&text, "it had taken ");
    hold_write(record, &text, &held);
}

static void write_verdict(Record *record, Writer *verdict, const Cycle *cycle)
{
    if (record->incident.kind == KIND_DEADLOCK) {
        writer_format(verdict, "%zu threads wait for each other", cycle->length);
    } else if (cycle->length == 2) {
        hold_write(record, verdict,
                   &(Hold){cycle->steps[0].wanted, .mode = cycle->steps[0].wanted_mode ? HOLD_WRITE : HOLD_MUTEX});
        writer_text(verdict, " and ");
        hold_write(record, verdict,
                   &(Hold){cycle->steps[0].held, .mode = cycle->steps[0].held_mode ? HOLD_WRITE : HOLD_MUTEX});
        writer_text(verdict, " are taken in both orders, so two threads can deadlock");
    } else {
        writer_format(verdict, "%zu locks are taken in a cycle, so as many threads can deadlock", cycle->length);
    }
    if (cycle->length > SHOWN_STEPS)
        writer_format(verdict, "; %d are shown", SHOWN_STEPS);
}

static void describe(Record *record, Writer *verdict, const void *facts)
{
    const Cycle *cycle = facts;
    size_t shown = min_u64(cycle->length, SHOWN_STEPS);
    write_verdict(record, verdict, cycle);
    for (size_t i = shown; i-- > 0;)
        describe_step(record, &cycle->steps[i], shown <= DETAILED_STEPS);
    for (size_t i = shown; shown <= DETAILED_STEPS && i-- > 0;)
        lock_add_origin(record, cycle->steps[i].held);
}

void cycle_report(const Cycle *cycle, Problem problem)
{
    Report report = report_of_problem(problem);
    report.access = depot_get(cycle->steps[0].stack);
    report.identity = cycle->identity;
    report.describe = describe;
    report.facts = cycle;
    report_error(&report);
}
