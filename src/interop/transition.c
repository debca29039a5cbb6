#include "interop/transition.h"

#include <stdlib.h>

#include "dotnet/method_code.h"
#include "dotnet/stack_walk.h"

enum { MAX_SCANNED_BYTES = 64 * KIB };

Transition transition_of(Runtime *runtime, int inner_tid)
{
    ManagedThreads threads = runtime_threads(runtime, NULL);
    const ManagedThread *thread = managed_thread_of(&threads, inner_tid);
    Address frame = thread ? thread->data.frame : 0, descriptor;
    free(threads.items);
    SosMethod method;
    if (!frame || frame % sizeof frame || !SOS_CALL(runtime, SOS_METHOD_OF_FRAME, VALUE(frame), OUT(&descriptor)) ||
        !method_at(runtime, descriptor, &method) || method.is_dynamic)
        return (Transition){0};
    LoadedModule *module = loader_module(runtime, method.module);
    Metadata *metadata = loader_metadata(runtime, module);
    Token import = metadata ? metadata_find(metadata, TABLE_IMPL_MAP, IMPORT_METHOD, method.token, 0) : 0;
    return import ? (Transition){module, import, metadata_string(metadata, import, IMPORT_NAME), frame}
                  : (Transition){0};
}

/* The record lies in the caller's frame, and what that has taken with stackalloc lies below it. */
Range transition_caller_stack(Runtime *runtime, const Transition *call, Address return_address)
{
    Range above = {0};
    runtime_keep_pages(runtime);
    for (Address slot = call->record; slot && call->record - slot < MAX_SCANNED_BYTES && !above.start;
         slot -= sizeof slot)
        above.start = runtime_number(runtime, slot, sizeof slot) == return_address ? slot : 0;
    runtime_drop_pages(runtime);
    ThreadStacks stacks = runtime_stacks(runtime);
    VECTOR_EACH (thread, &stacks)
        if (range_holds(thread->stack, above.start))
            above.end = thread->stack.end;
    free(stacks.items);
    return above.end ? above : (Range){0};
}
