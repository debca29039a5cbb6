#include "analyze/analyze.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "analyze/rules.h"
#include "base/progress.h"

/* A rule that uses .NET's runtime or heap is left out where there is none. */
typedef enum { USES_NO_HEAP, USES_RUNTIME, USES_MANAGED_HEAP, USES_STILL_HEAP, USES_HEAP } HeapUse;

/* The worst first. Those that need the process to stand still come before the first that does not. */
static const struct {
    const char *name;
    HeapUse use;
    Rule *rule;
} rules[] = {
    {"crash", USES_NO_HEAP, rule_crash},
    {"out of memory", USES_RUNTIME, rule_out_of_memory},
    {"deadlocks", USES_NO_HEAP, rule_deadlocks},
    {"locks whose holder is gone", USES_NO_HEAP, rule_lost_holders},
    {"the finalizer thread", USES_RUNTIME, rule_blocked_finalizer},
    {"the thread pool", USES_RUNTIME, rule_starvation},
    {"async hangs", USES_MANAGED_HEAP, rule_async_hangs},
    {"contention", USES_NO_HEAP, rule_contention},
    {"heap corruption", USES_STILL_HEAP, rule_corruption},
    {"managed heap corruption", USES_MANAGED_HEAP, rule_managed_corruption},
    {"growth through statics and events", USES_MANAGED_HEAP, rule_growth},
    {"GC handles", USES_MANAGED_HEAP, rule_handles},
    {"assemblies", USES_MANAGED_HEAP, rule_assemblies},
    {"managed fragmentation", USES_MANAGED_HEAP, rule_managed_fragmentation},
    {"owners of managed memory", USES_MANAGED_HEAP, rule_managed_owners},
    {"leaks", USES_HEAP, rule_leaks},
    {"owners of memory", USES_HEAP, rule_owners},
    {"fragmentation", USES_HEAP, rule_fragmentation},
    {"limits", USES_NO_HEAP, rule_limits},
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
    Analysis *analysis = examination->analysis;
    Finding *finding = VECTOR_ADD(&analysis->findings);
    *finding = (Finding){.incident.kind = kind,
                         .pid = analysis->pid,
                         .program = copy_text(analysis->program),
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

static Error *examine(Subject *subject, void *context)
{
    Examination examination = {.subject = subject, .analysis = context, .waits = wait_graph_take(subject)};
    VECTOR_EACH (thread, &subject->threads)
        subject_stack(subject, thread);
    Error *no_heap = heap_open(subject, HEAP_NATIVE, &examination.heap);
    Error *no_managed = subject->scene.runtime ? heap_open(subject, HEAP_MANAGED, &examination.managed) : NULL;
    Error *no_runtime = subject_runtime(subject, &examination.runtime);
    examination.runtime = no_runtime ? NULL : examination.runtime;
    const Error *lacks[] = {[USES_RUNTIME] = no_runtime,
                            [USES_MANAGED_HEAP] = no_managed,
                            [USES_STILL_HEAP] = no_heap,
                            [USES_HEAP] = no_heap};
    bool is_released = false;
    for (size_t i = 0; i < COUNT_OF(rules) && !progress_is_cancelled(); i++) {
        if ((rules[i].use == USES_RUNTIME || rules[i].use == USES_MANAGED_HEAP) && !subject->scene.runtime)
            continue;
        examination.check = rules[i].name;
        if (rules[i].use == USES_HEAP && !is_released && (is_released = true))
            no_heap ? subject_release(subject) : heap_release_subject(examination.heap);
        const Error *lack = lacks[rules[i].use];
        Error *error = lack ? not_checked(&examination, lack->message) : rules[i].rule(&examination);
        if (error)
            not_checked(&examination, error->message);
        error_destroy(error);
    }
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

Error *analyze(Subject *subject, Analysis *analysis)
{
    *analysis = (Analysis){.pid = target_pid(subject->target), .program = copy_text(scene_program(&subject->scene))};
    bool stops_it = !subject->is_still;
    Error *error = heap_hold(subject, examine, analysis);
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
