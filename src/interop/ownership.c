/* Tells from the stacks of a heap error which side has allocated and freed the memory. */
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "dotnet/gc.h"
#include "interop/explanation.h"
#include "interop/transition.h"

typedef enum { SIDE_UNKNOWN, SIDE_NATIVE, SIDE_MARSHALLER, SIDE_MANAGED } Side;

static bool is_marshaller(const char *function)
{
    return text_after(function, "System.StubHelpers.") ||
           text_after(function, "System.Runtime.InteropServices.Marshalling.");
}

/* A stub that has called the framework is marshalling, and one that has not is making its call. The JIT may have
 * inlined the framework's part, which `is_through_framework` then tells. */
static Side side_of(const Record *record, StackRole role, bool is_through_framework)
{
    const RecordStack *stack = &record->stacks[role];
    for (const RecordFrame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        const char *method = frame->managed ? frame->managed->function : NULL;
        if (frame->function)
            continue;
        if (frame->module != NO_MODULE && !is_part_of_dotnet(record->modules[frame->module].path))
            return SIDE_NATIVE;
        if (frame->module != NO_MODULE)
            continue;
        if (!method)
            return SIDE_UNKNOWN;
        if (is_marshaller(method) || (strstr(method, "IL_STUB_") && is_through_framework))
            return SIDE_MARSHALLER;
        if (text_after(method, "System.Runtime.InteropServices.") || text_after(method, "Interop.Sys."))
            is_through_framework = true;
        else if (!strstr(method, "IL_STUB_"))
            return is_through_framework ? SIDE_MANAGED : SIDE_UNKNOWN;
    }
    return SIDE_UNKNOWN;
}

/* Whether it is in the stack of the managed caller, or in the managed heap. */
static bool is_managed_memory(Runtime *runtime, const Transition *call, const RecordStack *stack, Address address)
{
    const RecordFrame *caller = stack->frames;
    while (caller < stack->frames + stack->count && !caller->managed)
        caller++;
    if (caller < stack->frames + stack->count &&
        range_holds(transition_caller_stack(runtime, call, caller->pc), address))
        return true;
    CLEANUP(gc_layout_deinit) GcLayout layout = {0};
    Error *error = gc_layout_read(runtime, &layout);
    bool is_inside = !error && gc_region_at(&layout, address);
    error_destroy(error);
    return is_inside;
}

/* The record's own identity takes all managed code for one place. */
static uint64_t identity_of(const Record *record)
{
    const RecordStack *stack = &record->stacks[ROLE_ACCESS];
    for (const RecordFrame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        const ManagedPlace *place = frame->managed;
        if (place && place->token && !is_part_of_dotnet(place->module.name))
            return hash_word(hash_bytes(record->identity, place->module.mvid, MVID_BYTES),
                             (uint64_t)place->token << 32 | place->il_offset);
    }
    return record->identity;
}

static Explanation explained(Problem problem, const char *what, const Record *record)
{
    char text[KIB];
    Writer writer = WRITER_OVER(text);
    writer_format(&writer, "%s: ", what);
    incident_verdict(&writer, &record->incident);
    return (Explanation){problem, copy_text(text), .identity = identity_of(record)};
}

static Explanation explain_free(Runtime *runtime, const Record *record)
{
    const Incident *incident = &record->incident;
    Transition call = transition_of(runtime, record->stacks[ROLE_ACCESS].tid);
    bool is_framework_call = call.import && text_equal(call.entry, "SystemNative_Free");
    Side freer = side_of(record, ROLE_ACCESS, is_framework_call), earlier = side_of(record, ROLE_FREED, false),
         maker = side_of(record, ROLE_ALLOCATED, false);
    if (freer == SIDE_UNKNOWN && call.import && !is_framework_call) /* the function has jumped to free */
        freer = SIDE_NATIVE;
    bool is_twice = incident->kind == KIND_DOUBLE_FREE;
    if (freer == SIDE_UNKNOWN)
        return (Explanation){0};
    if (is_twice && maker == SIDE_MARSHALLER && (freer == SIDE_NATIVE || earlier == SIDE_NATIVE))
        return explained(PROBLEM_FREED_LENT, "native code freed an argument that the marshaller frees too", record);
    if (freer == SIDE_NATIVE && incident->kind == KIND_INVALID_FREE &&
        is_managed_memory(runtime, &call, &record->stacks[ROLE_ACCESS], incident->address))
        return explained(PROBLEM_FREED_LENT, "native code freed memory that .NET had only lent it", record);
    if (maker != SIDE_MARSHALLER && (freer == SIDE_MARSHALLER || (is_twice && earlier == SIDE_MARSHALLER)))
        return explained(PROBLEM_FREED_RETURNED, "the marshaller frees what native code returns, but may not free this",
                         record);
    if (is_twice && (freer != SIDE_NATIVE || earlier == SIDE_MANAGED || maker == SIDE_MANAGED))
        return explained(PROBLEM_FREED_TWICE, "memory that managed code has handled was freed twice", record);
    return freer == SIDE_MANAGED
               ? explained(PROBLEM_FREED_FOREIGN, "managed code freed memory that is not for it to free", record)
               : (Explanation){0};
}

Explanation explain_ownership(Subject *subject, const Record *record)
{
    Explanation explanation = {0};
    if (record->incident.access == ACCESS_FREE && record->incident.noticed != NOTICED_BY_POISON)
        return explain_free(subject->scene.runtime, record);
    if (record->incident.kind == KIND_USE_AFTER_FREE && side_of(record, ROLE_FREED, false) == SIDE_MARSHALLER)
        *VECTOR_ADD(&explanation.evidence) =
            copy_text("the marshaller freed it as a P/Invoke returned: it does so with the strings that it has passed, "
                      "and with one that the function returns");
    return explanation;
}
