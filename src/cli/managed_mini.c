#include "cli/managed_mini.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "stacks/subject.h"

struct ManagedMini {
    Tracer *tracer;
    OptionList no_folders;
    Symbolizer *symbolizer;
    Subject subject;
};

ManagedMini *managed_mini_prepare(Tracer *tracer)
{
    Target *target;
    Runtime *runtime;
    ManagedMini *mini = NEW(ManagedMini);
    mini->tracer = tracer;
    mini->symbolizer = symbolizer_create(&mini->no_folders);
    Error *error = target_open_process(target_pid(tracer->target), &target);
    if (error || (error = subject_init(&mini->subject, target, mini->symbolizer)) ||
        (error = subject_runtime(&mini->subject, &runtime)))
        managed_mini_destroy(&mini);
    error_destroy(error);
    return mini;
}

void managed_mini_destroy(ManagedMini **mini)
{
    if (!*mini)
        return;
    subject_deinit(&(*mini)->subject);
    symbolizer_destroy((*mini)->symbolizer);
    free(*mini);
    *mini = NULL;
}

/* A new DAC reads the runtime's own data again, and the headers tell which builds the assemblies are of. */
static void want_identities(const Scene *scene, RangeList *wanted)
{
    const RecordModule *module = runtime_module(&scene->modules);
    VECTOR_EACH (mapping, &scene->mappings) {
        if (module && range_holds(module->range, mapping->range.start) && !mapping->executable &&
            (mapping->writable || mapping->offset > 0))
            *VECTOR_ADD(wanted) = mapping->range;
        else if (mapping->offset == 0 && strcasestr(mapping->path, ".dll"))
            *VECTOR_ADD(wanted) = (Range){mapping->range.start, mapping->range.start + PAGE_BYTES};
    }
}

static Error *name_all(Subject *subject, void *wanted)
{
    Runtime *runtime = subject->scene.runtime;
    runtime->touched = wanted;
    Error *error = subject_runtime(subject, &runtime);
    SosGlobals globals;
    if (!error && SOS_CALL(runtime, SOS_GLOBALS, OUT(&globals)))
        free(runtime_threads(runtime, NULL).items);
    VECTOR_EACH (thread, &subject->threads) {
        CallStack stack = subject_named_stack(subject, thread);
        call_stack_deinit(&stack);
    }
    runtime->touched = NULL;
    want_identities(&subject->scene, wanted);
    return error;
}

void managed_mini_want(void *context, RangeList *wanted)
{
    ManagedMini *mini = context;
    error_destroy(subject_hold_within(&mini->subject, mini->tracer, name_all, wanted));
}
