#include "dotnet/exceptions.h"

#include <stdlib.h>

#include "base/text.h"
#include "dotnet/method_code.h"

enum { SOS_NESTED_EXCEPTION = 65, MAX_RELATED = 1024, MAX_TEXT = 64 * KIB, MAX_THROWN = 4096, TRACE_HEADER_BYTES = 16 };

Instance dispatched_exception(Runtime *runtime, Address argument)
{
    Instance description = {class_named(runtime, "System.Runtime.EH+ExInfo").type, .fields = argument};
    return field_instance(runtime, description, "_exception");
}

static bool is_entering_dispatcher(Runtime *runtime, Address pc)
{
    enum { FIRST_PUSH_BYTES = 2 };
    MethodCode code = method_code_at(runtime, pc);
    SosMethod method;
    AUTO_FREE char *name = pc - code.range.start <= FIRST_PUSH_BYTES && method_at(runtime, code.descriptor, &method)
                               ? method_descriptor_name(runtime, &method)
                               : NULL;
    return name && text_after(name, DISPATCHER "(");
}

/* Where `sxe` stops, the runtime has not yet noted the exception. */
Instance thread_exception(Runtime *runtime, const ManagedThread *thread)
{
    VECTOR_EACH (known, &runtime->threads)
        if (known->inner_tid == (int)thread->data.inner_tid &&
            is_entering_dispatcher(runtime, known->registers.values[REGISTER_PC]))
            return dispatched_exception(runtime, known->registers.values[REGISTER_SECOND_ARGUMENT]);
    Address handle = thread->data.exception_handle;
    return object_at(runtime, handle ? runtime_number(runtime, handle, sizeof handle) : 0);
}

/* A derived type may have fields of the same names. */
static Instance as_base(Runtime *runtime, Instance exception)
{
    return (Instance){type_at(runtime, runtime->globals.exception), exception.object, exception.fields};
}

static void add_if_any(InstanceList *list, Instance instance)
{
    if (instance.object)
        *VECTOR_ADD(list) = instance;
}

InstanceList thread_nested_exceptions(Runtime *runtime, const ManagedThread *thread)
{
    InstanceList list = {0};
    Address at = thread->data.nested_exception, object;
    for (size_t i = 0;
         at && i < MAX_RELATED && SOS_CALL(runtime, SOS_NESTED_EXCEPTION, VALUE(at), OUT(&object), OUT(&at)); i++)
        add_if_any(&list, object_at(runtime, object));
    return list;
}

InstanceList exception_causes(Runtime *runtime, Instance exception)
{
    InstanceList list = {0};
    ArrayLayout all = type_is_a(runtime, exception.type, "System.AggregateException")
                          ? array_layout(runtime, field_instance(runtime, exception, "_innerExceptions"))
                          : (ArrayLayout){0};
    for (size_t i = 0; i < min_u64(all.count, MAX_RELATED); i++)
        add_if_any(&list, array_item(runtime, &all, i));
    if (list.count == 0)
        add_if_any(&list, field_instance(runtime, as_base(runtime, exception), "_innerException"));
    return list;
}

InstanceList exception_all_causes(Runtime *runtime, Instance exception)
{
    enum { MAX_CAUSES = 8 };
    InstanceList all = exception_causes(runtime, exception);
    for (size_t i = 0; i < all.count && all.count < MAX_CAUSES; i++) {
        InstanceList more = exception_causes(runtime, all.items[i]);
        VECTOR_EACH (cause, &more)
            *VECTOR_ADD(&all) = *cause;
        free(more.items);
    }
    all.count = min_u64(all.count, MAX_CAUSES);
    return all;
}

char *exception_describe(Runtime *runtime, Instance exception)
{
    AUTO_FREE char *message = exception_text(runtime, exception, "_message");
    return format_text("%s%s%.500s", type_name(runtime, exception.type), message ? ": " : "", message ? message : "");
}

char *exception_text(Runtime *runtime, Instance exception, const char *field)
{
    return string_text(runtime, field_instance(runtime, as_base(runtime, exception), field), MAX_TEXT);
}

/* The trace is an array of bytes. If it names code that could be unloaded, it comes first in an array of objects. */
ThrownFrames exception_frames(Runtime *runtime, Instance exception)
{
    ThrownFrames frames = {0};
    ArrayLayout trace = array_layout(runtime, field_instance(runtime, as_base(runtime, exception), "_stackTrace"));
    if (element_is_reference(trace.element))
        trace = array_layout(runtime, array_item(runtime, &trace, 0));
    if (trace.count < TRACE_HEADER_BYTES)
        return frames;
    size_t count = min_u64(runtime_number(runtime, trace.first, sizeof(uint32_t)),
                           min_u64((trace.count - TRACE_HEADER_BYTES) / sizeof(ThrownFrame), MAX_THROWN));
    frames.items = allocate(frames.capacity = count, sizeof(ThrownFrame));
    frames.count = runtime_read(runtime, trace.first + TRACE_HEADER_BYTES, frames.items, count * sizeof(ThrownFrame)) /
                   sizeof(ThrownFrame);
    return frames;
}
