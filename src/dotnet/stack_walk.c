#include "dotnet/stack_walk.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "dotnet/loader.h"
#include "dotnet/type_name.h"

enum { SOS_STACK_LIMITS = 19, PROCESS_TASK = 7, TASK_WALK = 11, TYPE_INSTANCE_NAME = 16 };
enum { WALK_CONTEXT = 3, WALK_NEXT = 5, WALK_FRAME = 8, WALK_SET_CONTEXT = 10, MANAGED_FRAMES = 2 };
enum { FRAME_ARGUMENT_COUNT = 6, FRAME_ARGUMENT, FRAME_LOCAL_COUNT, FRAME_LOCAL };
enum { VALUE_FLAGS = 3, VALUE_SIZE = 5, VALUE_BYTES, VALUE_TYPE = 8, VALUE_PLACE_COUNT = 28, VALUE_PLACE };
enum { IS_PRIMITIVE = 1, IS_STRUCT = 2, IS_OBJECT = 4 | 8 | 0x10, IS_POINTER = 0x20, IS_ENUM = 0x40, IN_MEMORY = 0 };
enum { MAX_VARIABLES = 1024, MAX_WALKED = 4096, NAME_UNITS = KIB };

ThreadStacks runtime_stacks(Runtime *runtime)
{
    ThreadStacks stacks = {0};
    ManagedThreads threads = runtime_threads(runtime, NULL);
    Address top, bottom, unused;
    VECTOR_EACH (thread, &threads)
        if (thread->data.inner_tid &&
            SOS_CALL(runtime, SOS_STACK_LIMITS, VALUE(thread->address), OUT(&top), OUT(&bottom), OUT(&unused)))
            *VECTOR_ADD(&stacks) =
                (ThreadStack){{min_u64(top, bottom), max_u64(top, bottom)}, (int)thread->data.inner_tid};
    free(threads.items);
    return stacks;
}

static DacObject start_walk(Runtime *runtime, int inner_tid)
{
    DacObject task = 0, walk = 0;
    if (DAC_CALL(runtime->dac, runtime->process, PROCESS_TASK, VALUE(inner_tid), OUT(&task)) < 0)
        return 0;
    int32_t result = DAC_CALL(runtime->dac, task, TASK_WALK, VALUE(MANAGED_FRAMES), OUT(&walk));
    dac_release(runtime->dac, task);
    return result < 0 ? 0 : walk;
}

bool find_managed_frame(Runtime *runtime, int inner_tid, const Registers *first, Address last, Registers *found)
{
    size_t known = runtime->threads.count;
    runtime_add_thread(runtime, inner_tid, first);
    DacObject walk = start_walk(runtime, inner_tid);
    ThreadContext context;
    uint32_t size;
    bool is_found = false;
    for (size_t i = 0; i < MAX_WALKED && DAC_CALL(runtime->dac, walk, WALK_CONTEXT, VALUE(CONTEXT_CONTROL_AND_INTEGER),
                                                  VALUE(sizeof context), OUT(&size), OUT(&context)) == RESULT_OK;
         i++) {
        *found = registers_from_thread_context(&context);
        found->known = 1U << REGISTER_PC | 1U << REGISTER_SP | 1U << REGISTER_BP; /* a record has no others */
        if ((is_found = found->values[REGISTER_SP] > last) ||
            DAC_CALL(runtime->dac, walk, WALK_NEXT, VALUE(0)) != RESULT_OK)
            break;
    }
    dac_release(runtime->dac, walk);
    runtime->threads.count = known;
    return is_found;
}

/* Registers that are not known are filled with this byte. */
static DacObject open_frame(Runtime *runtime, int inner_tid, const Registers *registers, bool exact, uint8_t filler)
{
    ThreadContext context = context_from_registers(registers);
    memset(context.vectors, filler, sizeof context.vectors);
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (!register_known(registers, context_register(i)))
            memset(&context.integers[i], filler, sizeof *context.integers);
    DacObject walk = start_walk(runtime, inner_tid), frame = 0;
    if (DAC_CALL(runtime->dac, walk, WALK_SET_CONTEXT, VALUE(exact), VALUE(sizeof context), IN(&context)) < 0 ||
        DAC_CALL(runtime->dac, walk, WALK_FRAME, OUT(&frame)) < 0)
        frame = 0;
    dac_release(runtime->dac, walk);
    return frame;
}

static DacObject open_value(Runtime *runtime, DacObject frame, ManagedVariable *variable)
{
    uint16_t units[NAME_UNITS] = {0};
    uint32_t length;
    DacObject value = 0;
    if (DAC_CALL(runtime->dac, frame, variable->is_argument ? FRAME_ARGUMENT : FRAME_LOCAL, VALUE(variable->index),
                 OUT(&value), VALUE(NAME_UNITS), OUT(&length), OUT_ARRAY(units, NAME_UNITS)) < 0)
        return 0;
    variable->name = variable->name || !units[0] ? variable->name : utf16_to_text(units, NAME_UNITS);
    return value;
}

/* Without its type. One that is spread over several registers is not known. */
static Place locate(Runtime *runtime, DacObject value)
{
    uint32_t count = 0, kind = 0, size;
    Address address = 0;
    uint64_t bits = 0;
    if (DAC_CALL(runtime->dac, value, VALUE_PLACE_COUNT, OUT(&count)) < 0 || count != 1 ||
        DAC_CALL(runtime->dac, value, VALUE_PLACE, VALUE(0), OUT(&kind), OUT(&address)) < 0)
        return (Place){0};
    if (kind == IN_MEMORY)
        return (Place){.address = address};
    return DAC_CALL(runtime->dac, value, VALUE_BYTES, VALUE(sizeof bits), OUT(&size), OUT(&bits)) < 0
               ? (Place){0}
               : (Place){.is_in_register = true, .bits = bits};
}

static char *runtime_type_name(Runtime *runtime, DacObject value)
{
    uint16_t units[NAME_UNITS];
    uint32_t length;
    DacObject type = 0;
    if (DAC_CALL(runtime->dac, value, VALUE_TYPE, OUT(&type)) != RESULT_OK)
        return NULL;
    int32_t result = DAC_CALL(runtime->dac, type, TYPE_INSTANCE_NAME, VALUE(0), VALUE(NAME_UNITS), OUT(&length),
                              OUT_ARRAY(units, NAME_UNITS));
    dac_release(runtime->dac, type);
    return result == RESULT_OK ? utf16_to_text(units, NAME_UNITS) : NULL;
}

/* A primitive and an enum have the element type of their one field. */
static Element element_of(Runtime *runtime, ManagedType *type)
{
    const ManagedFields *fields = type_fields(runtime, type);
    VECTOR_EACH (field, fields)
        if (!field->is_static)
            return field->element;
    return ELEMENT_POINTER;
}

/* Where a type is not loaded, the DAC says UInt64, and gives no flags. */
static void find_type(Runtime *runtime, DacObject value, ManagedVariable *variable)
{
    uint32_t flags = 0;
    DAC_CALL(runtime->dac, value, VALUE_FLAGS, OUT(&flags));
    AUTO_FREE char *name = runtime_type_name(runtime, value);
    variable->type = name && (flags || !text_equal(name, "System.UInt64")) ? readable_type_name(name) : NULL;
    bool is_value = name && flags & (IS_PRIMITIVE | IS_STRUCT | IS_ENUM);
    Place *place = &variable->place;
    place->type = is_value ? type_at(runtime, loader_find_type(runtime, 0, name)) : NULL;
    place->element = flags & IS_OBJECT                                 ? ELEMENT_CLASS
                     : !is_value                                       ? ELEMENT_POINTER
                     : place->type && flags & (IS_PRIMITIVE | IS_ENUM) ? element_of(runtime, place->type)
                                                                       : ELEMENT_VALUE_TYPE;
    if (place->element == ELEMENT_VALUE_TYPE && place->is_in_register)
        *place = (Place){0};
}

/* The DAC takes every register for known. So it is asked twice, and what changes with the fillers does not count. */
static void read_variable(Runtime *runtime, const DacObject frames[2], ManagedVariable *variable)
{
    DacObject value = open_value(runtime, frames[0], variable), again = open_value(runtime, frames[1], variable);
    Place place = locate(runtime, value), other = locate(runtime, again);
    variable->place = place.address == other.address && place.bits == other.bits ? place : (Place){0};
    find_type(runtime, value, variable);
    dac_release(runtime->dac, value);
    dac_release(runtime->dac, again);
}

bool frame_variables(Runtime *runtime, int inner_tid, const Registers *registers, bool exact,
                     ManagedVariables *variables)
{
    DacObject frames[] = {open_frame(runtime, inner_tid, registers, exact, 0),
                          open_frame(runtime, inner_tid, registers, exact, UINT8_MAX)};
    *variables = (ManagedVariables){0};
    uint32_t arguments = 0, locals = 0;
    bool is_known = DAC_CALL(runtime->dac, frames[0], FRAME_ARGUMENT_COUNT, OUT(&arguments)) >= 0;
    if (DAC_CALL(runtime->dac, frames[0], FRAME_LOCAL_COUNT, OUT(&locals)) < 0)
        locals = 0; /* it fails for a method that has none */
    for (uint32_t i = 0; is_known && i < min_u64((uint64_t)arguments + locals, MAX_VARIABLES); i++) {
        ManagedVariable *variable = VECTOR_ADD(variables);
        *variable = (ManagedVariable){.is_argument = i < arguments, .index = i < arguments ? i : i - arguments};
        read_variable(runtime, frames, variable);
    }
    dac_release(runtime->dac, frames[0]);
    dac_release(runtime->dac, frames[1]);
    return is_known;
}

void managed_variables_deinit(ManagedVariables *variables)
{
    VECTOR_EACH (variable, variables) {
        free(variable->name);
        free(variable->type);
    }
    free(variables->items);
}
