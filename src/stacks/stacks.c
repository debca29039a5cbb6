#include "stacks/stacks.h"

#include <errno.h>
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

static const char *state_name(char letter)
{
    static const char *const names[] = {
        ['R'] = "running", ['S'] = "sleeping", ['D'] = "uninterruptible", ['T'] = "stopped", ['t'] = "traced"};
    return (size_t)letter < COUNT_OF(names) ? names[(size_t)letter] : NULL;
}

static Error *survey_process(Scene *scene, StackStore *store, bool force, ThreadReport *report)
{
    CLEANUP(prober_deinit) Prober prober = {.scene = scene, .store = store, .force = force, .notes = &report->notes};
    CLEANUP(descriptors_deinit) Descriptors descriptors = {.target = scene->target};
    prober_look_quietly(&prober);
    prober_look_stopped(&prober, NULL, 0);
    VECTOR_EACH (sighting, &prober.threads) {
        Thread *thread = add_thread(report, scene->target, &sighting->thread, sighting->name, sighting->stack);
        thread->state = state_name(sighting->state);
        thread->waits_on = thread->descriptor >= 0 ? descriptors_describe(&descriptors, thread->descriptor) : NULL;
        report->stopped += sighting->was_stopped;
    }
    return report->threads.count ? NULL : proc_explain_refusal(target_pid(scene->target), "read process", ESRCH);
}

static bool read_word(void *target, Address address, uint64_t *word)
{
    return target_read(target, address, word, sizeof *word) == sizeof *word;
}

size_t stack_of_still_thread(const Scene *scene, StackStore *store, const TargetThread *thread)
{
    Unwound unwound = {0};
    unwinder_walk(scene->unwinder, thread->registers, &(WordReader){read_word, (void *)scene->target}, &unwound);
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
static void name_stacks(const Scene *scene, const StackStore *store, ThreadReport *report)
{
    CLEANUP(index_deinit) Index places = {0};
    VECTOR_EACH (thread, &report->threads) {
        size_t place = index_intern(&places, thread->stack, report->stacks.count);
        if (place == report->stacks.count) {
            CallStack stack = stack_store_name(store, thread->stack, scene->symbolizer, scene->view, &report->notes);
            *VECTOR_ADD(&report->stacks) = stack;
        }
        thread->stack = place;
    }
}

Error *stacks_take(const Target *target, Symbolizer *symbolizer, bool force, ThreadReport *report)
{
    *report = (ThreadReport){.pid = target_pid(target)};
    CLEANUP(scene_deinit) Scene scene;
    CLEANUP(stack_store_deinit) StackStore store = {0};
    Error *error = scene_init(&scene, target, symbolizer);
    if (error)
        return error;
    report->program = copy_text(scene_program(&scene));
    if (target_core(target))
        survey_core(&scene, &store, target_core(target), report);
    else if ((error = survey_process(&scene, &store, force, report)))
        return error;
    name_stacks(&scene, &store, report);
    return NULL;
}
