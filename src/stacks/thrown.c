#include "stacks/thrown.h"

#include <stdlib.h>

#include "base/text.h"

CallStack thrown_stack(Subject *subject, Instance exception)
{
    ThrownFrames thrown = exception_frames(subject->scene.runtime, exception);
    Unwound raw = {.end = STACK_WHOLE, .lacks_file = NO_MODULE};
    VECTOR_EACH (frame, &thrown)
        *VECTOR_ADD(&raw.frames) =
            (RecordFrame){.pc = frame->pc,
                          .module = NO_MODULE,
                          .exact = true,
                          .managed = managed_code_at(subject->scene.managed, frame->pc, true).place};
    CLEANUP(stack_store_deinit) StackStore store = {0};
    CallStack stack = stack_store_name(&store, stack_store_add(&store, &subject->scene, &raw), subject->symbolizer,
                                       subject->scene.view, &subject->notes);
    stack.present = thrown.count > 0;
    free(raw.frames.items);
    free(thrown.items);
    return stack;
}

/* From .NET 9 on, the search for a handler is itself managed code. */
static const RecordFrame *innermost_managed(const Unwound *stack)
{
    VECTOR_EACH (frame, &stack->frames)
        if (frame->managed && !(frame->managed->function && text_after(frame->managed->function, "System.Runtime.EH.")))
            return frame;
    return NULL;
}

bool thread_is_at_throw(Subject *subject, SubjectThread *thread, Instance exception)
{
    ThrownFrames thrown = exception_frames(subject->scene.runtime, exception);
    const RecordFrame *innermost = innermost_managed(subject_stack(subject, thread));
    bool is_there = false;
    VECTOR_EACH (frame, &thrown)
        is_there |= innermost && innermost->pc - frame->pc <= 1;
    free(thrown.items);
    return is_there;
}
