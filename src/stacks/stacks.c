#include "stacks/stacks.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "stacks/probe.h"
#include "target/core.h"
#include "target/descriptors.h"
#include "target/proc.h"

static Thread *add_thread(ThreadReport *report, const Target *target, const TargetThread *raw, const char *name,
                          size_t stack)
{
    Thread *thread = VECTOR_ADD(&report->threads);
    *thread = (Thread){.tid = raw->tid,
                       .name = copy_text(name),
                       .call = raw->call.number >= 0 ? call_name(&raw->call) : NULL,
                       .descriptor = call_descriptor(target, &raw->call),
                       .stack = stack};
    return thread;
}

const char *thread_state_name(char letter)
{
    static const char *const names[] = {
        ['R'] = "running", ['S'] = "sleeping", ['D'] = "uninterruptible", ['T'] = "stopped", ['t'] = "traced"};
    return (size_t)letter < COUNT_OF(names) ? names[(size_t)letter] : NULL;
}

/* Unpacking libc's debugging information takes as long as reading 2,000 threads, so another thread does it meanwhile,
 * by naming the first stacks. */
typedef struct {
    Symbolizer *symbolizer;
    const StackStore *all;
    int pid;
    StackStore first;
    bool started;
    pthread_t thread;
} Rehearsal;

static void *rehearse(void *context)
{
    Rehearsal *rehearsal = context;
    CLEANUP(text_list_deinit) TextList notes = {0};
    for (size_t i = 0; i < rehearsal->first.stacks.count; i++) {
        CallStack stack = stack_store_name(&rehearsal->first, i, rehearsal->symbolizer, rehearsal->pid, &notes);
        call_stack_deinit(&stack);
    }
    return NULL;
}

static void rehearsal_start(void *context)
{
    Rehearsal *rehearsal = context;
    VECTOR_EACH (stack, &rehearsal->all->stacks)
        stack_store_add_from(&rehearsal->first, rehearsal->all->modules.items, stack);
    rehearsal->started = pthread_create(&rehearsal->thread, NULL, rehearse, rehearsal) == 0;
}

static void rehearsal_end(Rehearsal *rehearsal)
{
    if (rehearsal->started)
        pthread_join(rehearsal->thread, NULL);
    stack_store_deinit(&rehearsal->first);
}

static Error *survey_process(Scene *scene, Symbolizer *namer, StackStore *store, bool force, ThreadReport *report)
{
    CLEANUP(rehearsal_end) Rehearsal rehearsal = {.symbolizer = namer, .all = store, .pid = scene->view};
    CLEANUP(prober_deinit)
    Prober prober = {.scene = scene,
                     .store = store,
                     .force = force,
                     .notes = &report->notes,
                     .early = namer != scene->symbolizer ? rehearsal_start : NULL,
                     .context = &rehearsal};
    CLEANUP(descriptors_deinit) Descriptors descriptors = {.target = scene->target};
    prober_look_quietly(&prober);
    prober_look_stopped(&prober, NULL, 0);
    VECTOR_EACH (sighting, &prober.threads) {
        Thread *thread = add_thread(report, scene->target, &sighting->thread, sighting->name, sighting->stack);
        thread->state = thread_state_name(sighting->state);
        thread->waits_on = thread->descriptor >= 0 ? descriptors_describe(&descriptors, thread->descriptor) : NULL;
        report->stopped += sighting->was_stopped;
    }
    return report->threads.count ? NULL : proc_explain_refusal(target_pid(scene->target), "read process", ESRCH);
}

size_t stack_of_still_thread(const Scene *scene, StackStore *store, const TargetThread *thread)
{
    Unwound unwound = {0};
    unwinder_trace(scene->unwinder, thread->registers, &unwound, NULL);
    size_t place = stack_store_add(store, scene, &unwound);
    free(unwound.frames.items);
    return place;
}

static void survey_core(const Scene *scene, StackStore *store, const Core *core, ThreadReport *report)
{
    for (size_t i = 0; i < core->threads.count; i++) {
        const TargetThread *thread = &core->threads.items[i];
        const char *name = core->labels.items[i].name;
        add_thread(report, scene->target, thread, *name ? name : NULL, stack_of_still_thread(scene, store, thread));
    }
    if ((report->truncated = core->truncated))
        *VECTOR_ADD(&report->notes) = copy_text(
            "the core is truncated, so stacks may be cut; see `ulimit -c` and the free space where it was written");
}

/* The store also has the first, cut tries at stacks. Their notes must not show. */
static void name_stacks(Symbolizer *symbolizer, int pid, const StackStore *store, ThreadReport *report)
{
    CLEANUP(index_deinit) Index places = {0};
    VECTOR_EACH (thread, &report->threads) {
        size_t place = index_intern(&places, thread->stack, report->stacks.count);
        if (place == report->stacks.count) {
            CallStack stack = stack_store_name(store, thread->stack, symbolizer, pid, &report->notes);
            *VECTOR_ADD(&report->stacks) = stack;
        }
        thread->stack = place;
    }
}

static Error *survey(const Target *target, Symbolizer *reader, Symbolizer *namer, bool force, ThreadReport *report)
{
    CLEANUP(scene_deinit) Scene scene;
    CLEANUP(stack_store_deinit) StackStore store = {0};
    Error *error = scene_init(&scene, target, reader);
    if (error)
        return error;
    report->program = copy_text(scene_program(&scene));
    if (target_core(target))
        survey_core(&scene, &store, target_core(target), report);
    else if ((error = survey_process(&scene, namer, &store, force, report)))
        return error;
    scene_gather_notes(&scene, &report->notes);
    name_stacks(namer, scene.view, &store, report);
    return NULL;
}

Error *stacks_take(const Target *target, Symbolizer *symbolizer, bool force, ThreadReport *report)
{

    *report = (ThreadReport){.pid = target_pid(target)};
    bool is_large = target_is_live(target) && proc_status_number(report->pid, "Threads") >= MANY_THREADS;
    Symbolizer *reader = is_large ? symbolizer_create(symbolizer_folders(symbolizer)) : symbolizer;
    Error *error = survey(target, reader, symbolizer, force, report);
    if (is_large)
        symbolizer_destroy(reader);
    return error;
}
