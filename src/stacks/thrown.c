#include "stacks/thrown.h"

#include <stdlib.h>

Unwound thrown_frames(const Scene *scene, Instance exception)
{
    ThrownFrames thrown = exception_frames(scene->runtime, exception);
    Unwound raw = {.end = STACK_WHOLE, .lacks_file = NO_MODULE};
    VECTOR_EACH (frame, &thrown)
        *VECTOR_ADD(&raw.frames) = (RecordFrame){.pc = frame->pc,
                                                 .module = NO_MODULE,
                                                 .exact = true,
                                                 .managed = managed_code_at(scene->managed, frame->pc, true).place};
    free(thrown.items);
    return raw;
}

CallStack thrown_stack(Subject *subject, Instance exception)
{
    Unwound raw = thrown_frames(&subject->scene, exception);
    CLEANUP(stack_store_deinit) StackStore store = {0};
    CallStack stack = stack_store_name(&store, stack_store_add(&store, &subject->scene, &raw), subject->symbolizer,
                                       subject->scene.view, &subject->notes);
    stack.present = raw.frames.count > 0;
    free(raw.frames.items);
    return stack;
}
