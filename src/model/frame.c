#include "model/frame.h"

#include <stdlib.h>

void frame_deinit(Frame *frame)
{
    free(frame->function);
    free(frame->symbol);
    free(frame->file);
    free(frame->source);
    free(frame->module);
}

void frames_deinit(FrameList *frames)
{
    VECTOR_EACH (frame, frames)
        frame_deinit(frame);
    free(frames->items);
}

void call_stack_deinit(CallStack *stack)
{
    free(stack->thread_name);
    frames_deinit(&stack->frames);
}
