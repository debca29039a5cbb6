#include "cli/dump_throws.h"

#include <stdlib.h>

#include "cli/commands.h"
#include "code/steer/steering.h"

struct ThrowWatch {
    EventSource source;
    OptionList folders;
    Symbolizer *symbolizer;
    Subject subject;
    Steering steering;
    size_t told; /* of the notes */
};

static Event next_event(void *context, Tracer *tracer, uint64_t timeout)
{
    ThrowWatch *watch = context;
    for (; watch->told < watch->subject.notes.count; watch->told++)
        cli_complain(watch->subject.notes.items[watch->told]);
    return steering_next(&watch->steering, tracer, timeout);
}

Error *throw_watch_begin(Tracer *tracer, const OptionList *types, ThrowWatch **begun)
{
    Target *target = NULL;
    *begun = NULL;
    Error *error = types->count ? target_open_process(target_pid(tracer->target), &target) : NULL;
    if (!target)
        return error;
    ThrowWatch *watch = *begun = NEW(ThrowWatch);
    watch->source = (EventSource){next_event, watch};
    watch->symbolizer = symbolizer_create(&watch->folders);
    watch->steering = (Steering){&watch->subject, .interests = tracer->interests};
    for (size_t i = 0; i < types->count; i++)
        breakpoints_add(&watch->steering.breakpoints,
                        &(Breakpoint){BREAK_EXCEPTION, .text = copy_text(types->items[i])});
    error = subject_init(&watch->subject, target, watch->symbolizer);
    return error ? error : steering_arm_running(&watch->steering, tracer);
}

void throw_watch_end(ThrowWatch *watch, Tracer *tracer)
{
    if (!watch)
        return;
    steering_disarm_running(&watch->steering, tracer);
    tracer->interests = watch->steering.interests;
    steering_deinit(&watch->steering);
    subject_deinit(&watch->subject);
    symbolizer_destroy(watch->symbolizer);
    free(watch);
}

const EventSource *throw_watch_source(ThrowWatch *watch)
{
    return watch ? &watch->source : NULL;
}

const char *throw_watch_type(const ThrowWatch *watch)
{
    return watch ? watch->steering.thrown : NULL;
}

void throw_watch_hide(void *watch, bool is_hidden)
{
    if (watch)
        (is_hidden ? steering_lift : steering_put_back)(&((ThrowWatch *)watch)->steering);
}
