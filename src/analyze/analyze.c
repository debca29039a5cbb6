#include "analyze/analyze.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "analyze/rules.h"
#include "base/progress.h"

/* A rule that uses .NET's runtime or heap is left out where there is none. */
typedef enum { USES_NO_HEAP, USES_RUNTIME, USES_MANAGED_HEAP, USES_HEAP } HeapUse;

/* Whether the process must stand still, or a copy of its heaps will do. */
typedef enum { WHILE_STILL, AFTERWARDS } Phase;

/* The worst first. */
static const struct {
    const char *name;
    HeapUse use;
    Phase phase;
    Rule *rule;
} rules[] = {
    {"crash", USES_NO_HEAP, WHILE_STILL, rule_crash},
    {"out of memory", USES_RUNTIME, WHILE_STILL, rule_out_of_memory},
    {"deadlocks", USES_NO_HEAP, WHILE_STILL, rule_deadlocks},
    {"locks whose holder is gone", USES_NO_HEAP, WHILE_STILL, rule_lost_holders},
    {"the finalizer thread", USES_RUNTIME, WHILE_STILL, rule_blocked_finalizer},
    {"the thread pool", USES_RUNTIME, WHILE_STILL, rule_starvation},
    {"async hangs", USES_MANAGED_HEAP, WHILE_STILL, rule_async_hangs},
    {"contention", USES_NO_HEAP, WHILE_STILL, rule_contention},
    {"heap corruption", USES_HEAP, WHILE_STILL, rule_corruption},
    {"managed heap corruption", USES_MANAGED_HEAP, AFTERWARDS, rule_managed_corruption},
    {"growth through statics and events", USES_MANAGED_HEAP, AFTERWARDS, rule_growth},
    {"GC handles", USES_MANAGED_HEAP, WHILE_STILL, rule_handles},
    {"assemblies", USES_MANAGED_HEAP, AFTERWARDS, rule_assemblies},
    {"managed fragmentation", USES_MANAGED_HEAP, WHILE_STILL, rule_managed_fragmentation},
    {"owners of managed memory", USES_MANAGED_HEAP, AFTERWARDS, rule_managed_owners},
    {"leaks", USES_HEAP, AFTERWARDS, rule_leaks},
    {"owners of memory", USES_HEAP, AFTERWARDS, rule_owners},
    {"fragmentation", USES_HEAP, AFTERWARDS, rule_fragmentation},
    {"limits", USES_NO_HEAP, AFTERWARDS, rule_limits},
};

Error *checked(Examination *examination, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *result;
    if (vasprintf(&result, format, arguments) < 0)
        abort();
    va_end(arguments);
    *VECTOR_ADD(&examination->analysis->checks) = (Check){examination->check, true, result};
    return NULL;
}

Error *not_checked(Examination *examination, const char *reason)
{
    *VECTOR_ADD(&examination->analysis->checks) = (Check){examination->check, false, copy_text(reason)};
    return NULL;
}

Finding *add_finding(Examination *examination, Kind kind, char *verdict, char *command, const char *next)
{
    const Subject *subject = examination->subject;
    Finding *finding = VECTOR_ADD(&examination->analysis->findings);
    *finding = (Finding){.incident.kind = kind,
                         .pid = target_pid(subject->target),
                         .program = copy_text(scene_program(&subject->scene)),
                         .count = 1,
                         .verdict = verdict,
                         .command = command,
                         .next = copy_text(next)};
    return finding;
}

void add_evidence(Examination *examination, Finding *finding, char *text, int tid)
{
    SubjectThread *thread = tid ? subject_thread(examination->subject, tid) : NULL;
    *VECTOR_ADD(&finding->evidence) =
        (Evidence){text, thread ? subject_named_stack(examination->subject, thread) : (CallStack){0}};
}

static void close_heap(Subject *subject, Heap **heap)
{
    if (*heap)
        VECTOR_EACH (note, &heap_provider(*heap)->notes)
            text_list_add_once(&subject->notes, copy_text(*note));
    heap_close(heap);
}

/* A DAC that has failed answers nothing, which a rule would take for an all-clear. */
static Error *apply_managed(Examination *examination, Rule *rule)
{
    Runtime *runtime = examination->runtime;
    Error *error = runtime_has_failed(runtime) ? runtime_ready(runtime) : NULL;
    if (error || (error = rule(examination)) || examination->analysis->findings.count > 0 ||
        !runtime_has_failed(runtime))
        return error;
    analysis_deinit(examination->analysis);
    *examination->analysis = (Analysis){0};
    return runtime_error(runtime, "the runtime cannot be read");
}

/* Each rule writes into a part of its own. */
static void apply_rules(Examination *examination, Phase phase, const Error *const *lacks, Analysis *parts)
{
    for (size_t i = 0; i < COUNT_OF(rules) && !examination->is_done && !progress_is_cancelled(); i++) {
        bool is_managed = rules[i].use == USES_RUNTIME || rules[i].use == USES_MANAGED_HEAP;
        if (rules[i].phase != phase || (is_managed && !examination->subject->scene.runtime))
            continue;
        examination->check = rules[i].name;
        examination->analysis = &parts[i];
        const Error *lack = lacks[rules[i].use];
        Error *error = lack         ? not_checked(examination, lack->message)
                       : is_managed ? apply_managed(examination, rules[i].rule)
                                    : rules[i].rule(examination);
        if (error)
            not_checked(examination, error->message);
        error_destroy(error);
        examination->is_done = examination->wants_one && parts[i].findings.count > 0;
    }
}

static void take_over(Analysis *analysis, Analysis *part)
{
    VECTOR_EACH (finding, &part->findings)
        *VECTOR_ADD(&analysis->findings) = *finding;
    VECTOR_EACH (check, &part->checks)
        *VECTOR_ADD(&analysis->checks) = *check;
    VECTOR_EACH (owner, &part->owners)
        *VECTOR_ADD(&analysis->owners) = *owner;
    part->findings.count = part->checks.count = part->owners.count = 0;
    analysis_deinit(part);
}

typedef struct {
    Analysis *analysis;
    bool wants_one;
} Order;

static Error *examine(Subject *subject, void *context)
{
    const Order *order = context;
    Examination examination = {.subject = subject, .waits = wait_graph_take(subject), .wants_one = order->wants_one};
    VECTOR_EACH (thread, &subject->threads)
        subject_stack(subject, thread);
    Error *no_heap = heap_open(subject, HEAP_NATIVE, &examination.heap);
    Error *no_managed = subject->scene.runtime ? heap_open(subject, HEAP_MANAGED, &examination.managed) : NULL;
    Error *no_runtime = subject_runtime(subject, &examination.runtime);
    examination.runtime = no_runtime ? NULL : examination.runtime;
    const Error *lacks[] = {[USES_RUNTIME] = no_runtime, [USES_MANAGED_HEAP] = no_managed, [USES_HEAP] = no_heap};
    Analysis parts[COUNT_OF(rules)] = {0};
    apply_rules(&examination, WHILE_STILL, lacks, parts);
    heaps_release_subject(subject, (Heap *[]){examination.heap, examination.managed}, 2, HEAP_FOR_REFERENCES);
    apply_rules(&examination, AFTERWARDS, lacks, parts);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        take_over(order->analysis, &parts[i]);
    close_heap(subject, &examination.managed);
    close_heap(subject, &examination.heap);
    error_destroy(no_managed);
    error_destroy(no_heap);
    error_destroy(no_runtime);
    wait_graph_deinit(&examination.waits);
    return progress_error();
}

/* A thread in uninterruptible sleep cannot be stopped, and is then the news. Returns false if there is none. */
static bool report_stalls(Subject *subject, Analysis *analysis)
{
    Examination examination = {.subject = subject, .analysis = analysis, .check = "everything else"};
    Finding *finding = NULL;
    error_destroy(subject_survey(subject));
    VECTOR_EACH (thread, &subject->threads) {
        if (thread->state != 'D')
            continue;
        if (!finding)
            finding = add_finding(&examination, KIND_STALL,
                                  copy_text("it is stuck in the kernel, in a sleep that no signal ends"),
                                  copy_text("threads"),
                                  "look at the disk, network file system or child of vfork that it waits for; "
                                  "/proc/TID/stack has the kernel's frames");
        AUTO_FREE char *call =
            thread->thread.call.number == NO_CALL ? copy_text("a page fault") : call_name(&thread->thread.call);
        add_evidence(&examination, finding, format_text("thread %d waits in %s", thread->thread.tid, call),
                     thread->thread.tid);
    }
    if (finding)
        not_checked(&examination, "the process cannot be stopped");
    return finding != NULL;
}

/* No core has the limits, so that alone does not spoil an all-clear. */
static char *verdict_of(const Analysis *analysis, bool is_live)
{
    size_t count = analysis->findings.count, missed = 0;
    VECTOR_EACH (check, &analysis->checks)
        missed += !check->was_made;
    if (count == 0)
        return missed > !is_live ? format_text("nothing wrong was found, but %zu of %zu checks could not be made",
                                               missed, analysis->checks.count)
                                 : copy_text("healthy: nothing wrong was found");
    const Finding *worst = analysis->findings.items;
    return count == 1 ? format_text("1 problem: %s", incident_title(&worst->incident))
                      : format_text("%zu problems; the worst: %s", count, incident_title(&worst->incident));
}

static Error *carry_out(Subject *subject, Order order)
{
    Analysis *analysis = order.analysis;
    *analysis = (Analysis){.pid = target_pid(subject->target), .program = copy_text(scene_program(&subject->scene))};
    bool stops_it = !subject->is_still;
    Error *error = heap_hold(subject, HEAP_FOR_REFERENCES, examine, &order);
    if (error && error_is_late_stop(error) && report_stalls(subject, analysis)) {
        error_destroy(error);
        error = NULL;
    }
    analysis->verdict = verdict_of(analysis, target_is_live(subject->target));
    analysis->pause = stops_it ? subject->pause : 0;
    subject_gather_notes(subject);
    analysis->notes = subject->notes;
    subject->notes = (TextList){0};
    return error;
}

Error *analyze(Subject *subject, Analysis *analysis)
{
    return carry_out(subject, (Order){analysis, false});
}

Error *analyze_until_found(Subject *subject, Analysis *analysis)
{
    return carry_out(subject, (Order){analysis, true});
}
