#include "stacks/unhandled.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "dotnet/exceptions.h"

/* It has called abort, or waits for its createdump first. A native frame that a signal has interrupted, or one of other
 * code, means that it was only passing on someone else's SIGABRT. */
static bool runtime_gave_up(const Scene *scene, const RecordFrame *frames, size_t count)
{
    bool is_ending = false, is_in_runtime = false;
    for (size_t i = 0; i < count && !frames[i].managed; i++) {
        const RecordFrame *frame = &frames[i];
        const RecordModule *module = scene_module_at(scene, frame->pc);
        const char *name = scene_function_at(scene, frame->pc - !frame->exact);
        if (!module || (i > 0 && frame->exact))
            return false;
        if (module == runtime_module(&scene->modules))
            is_in_runtime = true;
        else if (!text_after(path_basename(module->path), "libc.so"))
            return false;
        else if (!is_in_runtime && name)
            is_ending |= strstr(name, "abort") || strstr(name, "wait4") || strstr(name, "waitpid");
    }
    return is_ending && is_in_runtime;
}

/* FailFast and the runtime's own failures put an ExecutionEngineException in place of the thread's. */
Instance unhandled_exception(const Scene *scene, int inner_tid, const RecordFrame *frames, size_t count)
{
    if (!runtime_gave_up(scene, frames, count))
        return (Instance){0};
    Runtime *runtime = scene->runtime;
    ManagedThreads threads = runtime_threads(runtime, NULL);
    const ManagedThread *managed = managed_thread_of(&threads, inner_tid);
    Instance exception = managed ? thread_exception(runtime, managed) : (Instance){0};
    free(threads.items);
    return type_is_a(runtime, exception.type, "System.ExecutionEngineException") ? (Instance){0} : exception;
}

bool is_stack_overflow(const Scene *scene, Instance exception)
{
    ThrownFrames thrown = exception_frames(scene->runtime, exception);
    free(thrown.items);
    return thrown.count == 0 && type_is_a(scene->runtime, exception.type, "System.StackOverflowException");
}
