#include "stacks/subject.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "stacks/probe.h"
#include "stacks/stacks.h"
#include "target/core.h"
#include "target/proc.h"

static int compare_threads(const void *left, const void *right)
{
    return ((const SubjectThread *)left)->thread.tid - ((const SubjectThread *)right)->thread.tid;
}

static void order_threads(Subject *subject)
{
    if (subject->threads.count > 0)
        qsort(subject->threads.items, subject->threads.count, sizeof(SubjectThread), compare_threads);
    SubjectThread *first = subject->threads.items, *main_thread = subject_thread(subject, target_pid(subject->target));
    if (!main_thread)
        return;
    SubjectThread moving = *main_thread;
    memmove(first + 1, first, (size_t)(main_thread - first) * sizeof *first);
    *first = moving;
}

/* gcore gives the IDs of its own PID namespace. libc has the inner ones. */
static void find_inner_ids(Subject *subject)
{
    AUTO_FREE int *ids = allocate(subject->threads.count, sizeof *ids);
    for (size_t i = 0; i < subject->threads.count; i++) {
        target_read(subject->target, subject->threads.items[i].thread.thread_pointer + THREAD_ID_OFFSET, &ids[i],
                    sizeof *ids);
        if (ids[i] <= 0 || ids[i] > MAX_THREAD_ID || (i > 0 && ids[i] == ids[0]))
            return;
    }
    for (size_t i = 0; i < subject->threads.count; i++)
        subject->threads.items[i].inner_tid = ids[i];
}

static void take_core_threads(Subject *subject, const Core *core)
{
    bool is_labelled = false;
    for (size_t i = 0; i < core->threads.count; i++) {
        const ThreadLabel *label = &core->labels.items[i];
        SubjectThread *thread = VECTOR_ADD(&subject->threads);
        thread->thread = core->threads.items[i];
        thread->inner_tid = label->inner_tid ? label->inner_tid : thread->thread.tid;
        memcpy(thread->name, label->name, sizeof thread->name - 1);
        is_labelled |= label->name[0] != '\0';
    }
    if (!is_labelled)
        find_inner_ids(subject);
    order_threads(subject);
    if (core->truncated)
        *VECTOR_ADD(&subject->notes) = copy_text("the core is truncated, so some of its memory is missing");
}

Error *subject_init(Subject *subject, Target *target, Symbolizer *symbolizer)
{
    *subject = (Subject){.target = target, .symbolizer = symbolizer, .moment = 1, .is_still = !target_is_live(target)};
    if (target_core(target))
        take_core_threads(subject, target_core(target));
    return scene_init(&subject->scene, target, symbolizer);
}

void subject_deinit(Subject *subject)
{
    stack_store_deinit(&subject->store);
    scene_deinit(&subject->scene);
    text_list_deinit(&subject->notes);
    free(subject->threads.items);
    target_close(&subject->target);
}

Error *subject_reopen(Subject *subject, int pid)
{
    Error *error = target_reopen(subject->target, pid);
    if (error)
        return error;
    subject->incarnation++;
    scene_deinit(&subject->scene);
    return scene_init(&subject->scene, subject->target, subject->symbolizer);
}

Error *subject_refresh(Subject *subject)
{
    if (subject->is_still)
        return NULL;
    int pid = target_pid(subject->target);
    if (subject->follows_exec && target_has_ended(subject->target) && proc_is_alive(proc_live_thread(pid)))
        return subject_reopen(subject, pid);
    if (target_has_ended(subject->target))
        return error_create(0, "process %d has ended, or has started another program", pid);
    return scene_refresh(&subject->scene);
}

static Error *begin_moment(Subject *subject)
{
    subject->moment++;
    target_drop_copy(subject->target);
    if (subject->scene.runtime)
        runtime_forget(subject->scene.runtime);
    subject->threads.count = 0;
    stack_store_deinit(&subject->store);
    subject->store = (StackStore){0};
    return subject_refresh(subject);
}

static void finish_threads(Subject *subject)
{
    bool is_nested = proc_inner_id(subject->scene.view) != 0;
    VECTOR_EACH (thread, &subject->threads)
        thread->inner_tid = is_nested ? proc_inner_id(thread->thread.tid) : thread->thread.tid;
    order_threads(subject);
}

Error *subject_survey(Subject *subject)
{
    Error *error = subject->is_still ? NULL : begin_moment(subject);
    if (error || subject->is_still)
        return error;
    CLEANUP(prober_deinit)
    Prober prober = {.scene = &subject->scene, .store = &subject->store, .notes = &subject->notes};
    prober_look_quietly(&prober);
    prober_look_stopped(&prober, NULL, 0);
    VECTOR_EACH (sighting, &prober.threads) {
        SubjectThread *thread = VECTOR_ADD(&subject->threads);
        *thread =
            (SubjectThread){sighting->thread, .state = sighting->state, .stack = sighting->stack, .is_unwound = true};
        memcpy(thread->name, sighting->name, sizeof thread->name);
    }
    finish_threads(subject);
    return subject->threads.count ? NULL : proc_explain_refusal(target_pid(subject->target), "read process", ESRCH);
}

typedef struct {
    Subject *subject;
    SubjectWork *work;
    void *context;
    bool was_suspended;
} Hold;

static void take_stopped_threads(Subject *subject, const ThreadList *threads, bool was_suspended)
{
    AUTO_FREE char *path = format_text("/proc/%d/task", target_pid(subject->target));
    CLEANUP(system_close) int folder = system_open(path, O_PATH | O_DIRECTORY, 0);
    VECTOR_EACH (stopped, threads) {
        SubjectThread *thread = VECTOR_ADD(&subject->threads);
        CLEANUP(task_close) Task task = task_open(folder, stopped->tid, false);
        task_identity(&task, thread->name, &thread->state);
        thread->thread = *stopped;
        thread->state = (char)(was_suspended ? 'T' : stopped->call.number == NO_CALL ? 'R' : 'S');
    }
    finish_threads(subject);
}

static Error *work_while_stopped(Stop *stop, const ThreadList *threads, void *context)
{
    const Hold *hold = context;
    Subject *subject = hold->subject;
    Error *error = begin_moment(subject);
    if (error)
        return error;
    take_stopped_threads(subject, threads, hold->was_suspended);
    subject->stop = stop;
    subject->is_still = true;
    error = hold->work(subject, hold->context);
    subject->stop = NULL;
    subject->is_still = subject->is_pinned = false;
    return error;
}

static bool is_held_by_debugger(Subject *subject)
{
    if (proc_status_number(target_view(subject->target), "TracerPid") <= 0)
        return false;
    Error *error = subject_survey(subject);
    bool is_held = !error;
    error_destroy(error);
    VECTOR_EACH (thread, &subject->threads)
        is_held &= thread->state == 't';
    return is_held;
}

Error *subject_hold(Subject *subject, SubjectWork *work, void *context)
{
    if (subject->is_still)
        return work(subject, context);
    if (is_held_by_debugger(subject)) {
        subject->is_still = true;
        Error *error = work(subject, context);
        subject->is_still = subject->is_pinned = false;
        return error;
    }
    if (subject->scene.runtime && !subject->scene.runtime->dac) /* starting it would lengthen the pause */
        error_destroy(runtime_ready(subject->scene.runtime));
    AUTO_FREE char *state = proc_status(target_view(subject->target), "State");
    Hold hold = {subject, work, context, state && *state == 'T'};
    return target_while_stopped(subject->target, work_while_stopped, &hold, &subject->pause);
}

Error *subject_hold_within(Subject *subject, Tracer *tracer, SubjectWork *work, void *context)
{
    return tracer_while_stopped(tracer, work_while_stopped, &(Hold){subject, work, context, false}, &subject->pause);
}

void subject_release(Subject *subject)
{
    if (!subject->stop || subject->is_pinned || subject->keepers > 0)
        return;
    stop_release(subject->stop);
    subject->stop = NULL;
    subject->is_still = false;
}

Stop *subject_let_run(Subject *subject)
{
    Stop *stop = subject->stop;
    subject->is_pinned = false;
    subject_release(subject);
    return stop;
}

Error *subject_pin_again(Subject *subject, Stop *stop)
{
    Error *error = stop_renew(stop);
    if (error || (error = begin_moment(subject)))
        return error;
    take_stopped_threads(subject, stop_threads(stop), false);
    subject->stop = stop;
    subject->is_still = subject->is_pinned = true;
    return NULL;
}

Error *subject_runtime(Subject *subject, Runtime **found)
{
    Runtime *runtime = *found = subject->scene.runtime;
    for (size_t i = runtime ? runtime->threads.count : SIZE_MAX; i < subject->threads.count; i++)
        runtime_add_thread(runtime, subject->threads.items[i].inner_tid, &subject->threads.items[i].thread.registers);
    return runtime_ready(runtime);
}

void subject_gather_notes(Subject *subject)
{
    scene_gather_notes(&subject->scene, &subject->notes);
}

SubjectThread *subject_thread(const Subject *subject, int tid)
{
    VECTOR_EACH (thread, &subject->threads)
        if (thread->thread.tid == tid)
            return thread;
    return NULL;
}

SubjectThread *subject_inner_thread(const Subject *subject, int inner_tid)
{
    VECTOR_EACH (thread, &subject->threads)
        if (thread->inner_tid == inner_tid)
            return thread;
    return NULL;
}

const Unwound *subject_stack(Subject *subject, SubjectThread *thread)
{
    if (!thread->is_unwound)
        thread->stack = stack_of_still_thread(&subject->scene, &subject->store, &thread->thread);
    thread->is_unwound = true;
    return &subject->store.stacks.items[thread->stack];
}

CallStack subject_named_stack(Subject *subject, SubjectThread *thread)
{
    subject_stack(subject, thread);
    CallStack stack =
        stack_store_name(&subject->store, thread->stack, subject->symbolizer, subject->scene.view, &subject->notes);
    stack.tid = thread->thread.tid;
    stack.thread_name = thread->name[0] ? copy_text(thread->name) : NULL;
    return stack;
}

/* A core may give one mapping in several parts. libc keeps a thread's own data above its stack. */
Range subject_live_stack(const Subject *subject, const SubjectThread *thread)
{
    const MappingList *mappings = &subject->scene.mappings;
    Address sp = thread->thread.registers.values[REGISTER_SP], own = thread->thread.thread_pointer;
    const Mapping *mapping =
        register_known(&thread->thread.registers, REGISTER_SP) ? mappings_find(mappings, sp) : NULL;
    if (!mapping)
        return (Range){0};
    Range range = {max_u64(sp - RED_ZONE_BYTES, mapping->range.start), mapping->range.end};
    for (const Mapping *next = mapping + 1;
         !target_is_live(subject->target) && own - sp < GIB && own > range.end &&
         next < mappings->items + mappings->count && next->range.start == range.end && next->writable;
         next++)
        range.end = next->range.end;
    range.end = own > sp && own < range.end ? own : range.end;
    return range;
}

FrameStates subject_frame_states(Subject *subject, SubjectThread *thread)
{
    FrameStates states = {0};
    RegisterList registers = {0};
    Unwound raw = {0};
    CLEANUP(call_stack_deinit) CallStack named = subject_named_stack(subject, thread);
    unwinder_trace(subject->scene.unwinder, thread->thread.registers, &raw, &registers);
    size_t at = 0, depth = 0;
    VECTOR_EACH (frame, &named.frames) {
        while (frame->address && at < raw.frames.count && raw.frames.items[at].pc != frame->address)
            at++; /* over the agent's */
        FrameState *state = VECTOR_ADD(&states);
        if (at >= raw.frames.count)
            continue;
        *state = (FrameState){registers.items[at],
                              at + 1 < registers.count ? registers.items[at + 1].values[REGISTER_SP] : 0,
                              raw.frames.items[at].exact, depth};
        depth = frame->inlined ? depth + 1 : 0;
        at += !frame->inlined;
    }
    free(registers.items);
    free(raw.frames.items);
    return states;
}
