#include "profile/rank.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "profile/recorder.h"
#include "symbols/demangle.h"

typedef struct {
    const ProfileFilter *filter;
    Profile *from;
    Recorder *recorder;
    size_t *places; /* of the stacks that have been moved, plus one */
} Filtering;

static void clean_frame(Frame *frame)
{
    char *name = frame->function ? clean_function_name(frame->function) : NULL;
    free(frame->function);
    frame->function = name;
    frame->offset = 0;
}

static size_t move_stack(void *context, size_t place)
{
    Filtering *filtering = context;
    if (filtering->places[place])
        return filtering->places[place] - 1;
    CallStack stack = filtering->from->stacks.items[place];
    filtering->from->stacks.items[place] = (CallStack){0};
    size_t count = 0;
    VECTOR_EACH (frame, &stack.frames) {
        if (filtering->filter->clean_names)
            clean_frame(frame);
        if (filtering->filter->only_own_code && frame_is_system(frame))
            frame_deinit(frame);
        else
            stack.frames.items[count++] = *frame;
    }
    stack.frames.count = count;
    filtering->places[place] = recorder_stack(filtering->recorder, stack) + 1;
    return filtering->places[place] - 1;
}

bool profile_thread_matches(const ProfileThread *thread, const OptionList *patterns)
{
    if (patterns->count == 0)
        return true;
    AUTO_FREE char *id = format_text("%d", thread->tid);
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], id, 0) == 0 ||
            (thread->name && fnmatch(patterns->items[i], thread->name, 0) == 0))
            return true;
    return false;
}

static bool is_chosen(void *context, const ProfileThread *thread, const Situation *situation)
{
    const ProfileFilter *filter = ((const Filtering *)context)->filter;
    return !(filter->drops_idle && situation->activity == ACTIVITY_IDLE) &&
           profile_thread_matches(thread, &filter->threads);
}

void profile_filter(Profile *profile, const ProfileFilter *filter)
{
    CLEANUP(profile_deinit) Profile from = *profile;
    CLEANUP(recorder_deinit) Recorder recorder = {.profile = profile};
    AUTO_FREE size_t *places = allocate(from.stacks.count, sizeof *places);
    Filtering filtering = {filter, &from, &recorder, places};
    recorder_select(&recorder, &from, &(Selection){filter->first_probe, move_stack, is_chosen, &filtering});
    if (filter->threads.count && !filter->drops_idle && profile->spells.count == 0)
        *VECTOR_ADD(&profile->notes) = copy_text("no thread's name or ID matches --thread");
}
