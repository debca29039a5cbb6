/* Tells whether a SIGABRT is the end of a .NET exception that nothing caught. */
#pragma once

#include "dotnet/objects.h"
#include "stacks/scene.h"

/* The frames are those of the thread that aborted, with the managed ones named; the scene's runtime is ready. All zeros
 * if it aborted for another reason. */
Instance unhandled_exception(const Scene *scene, int inner_tid, const RecordFrame *frames, size_t count);

/* Whether that exception is the runtime's word for a stack overflow. It has no trace, so the thread's stack tells more.
 */
bool is_stack_overflow(const Scene *scene, Instance exception);
