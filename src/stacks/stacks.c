#include "stacks/stacks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "layout/environment.h"
#include "stacks/probe.h"
#include "target/core.h"
#include "target/descriptors.h"
#include "target/proc.h"

typedef struct {
    const Target *target;
    Symbolizer *symbolizer;
    ThreadReport *report;
    MappingList mappings;
    ModuleList modules;
    Unwinder *unwinder;
    Unwound unwound;
    Index places; /* of the raw stacks, by their hash */
    VECTOR(Unwound) raw;
} Survey;

static void survey_deinit(Survey *survey)
{
    if (survey->unwinder)
        unwinder_destroy(survey->unwinder);
    VECTOR_EACH (stack, &survey->raw)
        free(stack->frames.items);
    free(survey->raw.items);
    free(survey->unwound.frames.items);
    index_deinit(&survey->places);
    modules_deinit(&survey->modules);
    mappings_deinit(&survey->mappings);
}

/* Takes over the stack that has just been unwound, if it is a new one. */
static Thread *add_thread(Survey *survey, int tid, const char *name, const Call *call)
{
    uint64_t hash = survey->unwound.end;
    VECTOR_EACH (frame, &survey->unwound.frames)
        hash = hash_word(hash, frame->pc);
    size_t place = index_intern(&survey->places, hash, survey->raw.count);
    if (place == survey->raw.count) {
        *VECTOR_ADD(&survey->raw) = survey->unwound;
        survey->unwound = (Unwound){0};
    }
    Thread *thread = VECTOR_ADD(&survey->report->threads);
    *thread = (Thread){.tid = tid,
                       .name = copy_text(name),
                       .call = call->number >= 0 ? call_name(call) : NULL,
                       .descriptor = call_descriptor(survey->target, call),
                       .stack = place};
    return thread;
}

static const char *state_name(char letter)
{
    static const char *const names[] = {
        ['R'] = "running", ['S'] = "sleeping", ['D'] = "uninterruptible", ['T'] = "stopped", ['t'] = "traced"};
    return (size_t)letter < COUNT_OF(names) ? names[(size_t)letter] : NULL;
}

static void note_hindrance(Survey *survey, const Probe *probe, const Thread *thread)
{
    if (probe->hindrance == HINDRANCE_CALL)
        text_list_add_once(&survey->report->notes,
                           format_text("a stack in %s is cut, as the thread would have to be stopped and the program "
                                       "could tell; --force stops it all the same",
                                       thread->call));
    if (probe->hindrance == HINDRANCE_UNSTOPPABLE)
        text_list_add_once(&survey->report->notes, copy_text("the stack of an uninterruptible thread is cut, as the "
                                                             "rest needs registers that only a stop would give"));
}

static Error *survey_process(Survey *survey, bool force)
{
    Prober prober = {survey->target, &survey->mappings, survey->unwinder, force, NULL};
    CLEANUP(descriptors_deinit) Descriptors descriptors = {.target = survey->target};
    IdList ids = proc_threads(target_pid(survey->target));
    VECTOR_EACH (tid, &ids) {
        Probe probe;
        if (!probe_thread(&prober, *tid, &probe, &survey->unwound))
            continue;
        Thread *thread = add_thread(survey, *tid, probe.name, &probe.call);
        thread->state = state_name(probe.state);
        thread->waits_on = thread->descriptor >= 0 ? descriptors_describe(&descriptors, thread->descriptor) : NULL;
        survey->report->stopped += probe.was_stopped;
        note_hindrance(survey, &probe, thread);
    }
    free(ids.items);
    if (prober.refusal)
        *VECTOR_ADD(&survey->report->notes) =
            format_text("some stacks are cut or missing: %s", prober.refusal->message);
    error_destroy(prober.refusal);
    return survey->report->threads.count ? NULL
                                         : proc_explain_refusal(target_pid(survey->target), "read process", ESRCH);
}

static bool read_core_word(void *target, Address address, uint64_t *word)
{
    return target_read(target, address, word, sizeof *word) == sizeof *word;
}

static void survey_core(Survey *survey, const Core *core)
{
    for (size_t i = 0; i < core->threads.count; i++) {
        const TargetThread *thread = &core->threads.items[i];
        unwinder_walk(survey->unwinder, thread->registers, &(WordReader){read_core_word, (void *)survey->target},
                      &survey->unwound);
        add_thread(survey, thread->tid, NULL, &thread->call);
    }
    if ((survey->report->truncated = core->truncated))
        *VECTOR_ADD(&survey->report->notes) = copy_text(
            "the core is truncated, so stacks may be cut; see `ulimit -c` and the free space where it was written");
}

static bool is_in(const Frame *frame, const char *file)
{
    return frame->module && text_equal(path_basename(frame->module), file);
}

/* The agent's frames do not show, except for a function that it replaces and does not pass on to libc. */
static bool is_hidden(Frame *frame, const FrameList *shown)
{
    if (!is_in(frame, AGENT_FILE_NAME) && !is_in(frame, CRASH_AGENT_FILE_NAME))
        return false;
    const char *name = frame->function && !frame->inlined ? text_after(frame->function, "replace_") : NULL;
    if (!name || shown->count > 0)
        return true;
    Frame replaced = {.function = copy_text(name)};
    frame_deinit(frame);
    *frame = replaced;
    return false;
}

static CallStack symbolize(Survey *survey, const Unwound *raw)
{
    CallStack stack = {.present = true, .end = raw->end};
    AUTO_FREE RecordStack *part = NEW(RecordStack);
    int pid = target_view(survey->target);
    for (size_t first = 0; first < raw->frames.count; first += MAX_FRAMES) {
        part->present = true;
        part->count = min_u64(raw->frames.count - first, MAX_FRAMES);
        memcpy(part->frames, raw->frames.items + first, part->count * sizeof *part->frames);
        CallStack named =
            symbolize_stack(survey->symbolizer, part, survey->modules.records.items, pid, &survey->report->notes);
        VECTOR_EACH (frame, &named.frames) {
            if (is_hidden(frame, &stack.frames))
                frame_deinit(frame);
            else
                *VECTOR_ADD(&stack.frames) = *frame;
        }
        free(named.frames.items);
    }
    if (raw->lacks_file != NO_MODULE)
        text_list_add_once(
            &survey->report->notes,
            format_text("stacks are cut in %s, as unwinding needs that very file; give its folder with --symbols",
                        survey->modules.records.items[raw->lacks_file].path));
    return stack;
}

Error *stacks_take(const Target *target, Symbolizer *symbolizer, bool force, ThreadReport *report)
{
    *report = (ThreadReport){.pid = target_pid(target)};
    CLEANUP(survey_deinit) Survey survey = {.target = target, .symbolizer = symbolizer, .report = report};
    Error *error = target_mappings(target, &survey.mappings);
    if (error)
        return error;
    modules_list(target, &survey.mappings, &survey.modules);
    const Core *core = target_core(target);
    report->program =
        copy_text(survey.modules.program != NO_MODULE ? survey.modules.records.items[survey.modules.program].path
                  : core                              ? core->name
                                                      : NULL);
    survey.unwinder = unwinder_create(target, &survey.modules, symbolizer);
    if (core)
        survey_core(&survey, core);
    else if ((error = survey_process(&survey, force)))
        return error;
    VECTOR_EACH (raw, &survey.raw) {
        CallStack stack = symbolize(&survey, raw);
        *VECTOR_ADD(&report->stacks) = stack;
    }
    return NULL;
}
