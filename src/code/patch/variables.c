#include "code/patch/variables.h"

#include <string.h>

#include "base/text.h"
#include "target/write.h"

static Error *write_memory(Subject *subject, const Assignment *assignment)
{
    Address address = assignment->place.address;
    const Mapping *mapping = mappings_find(&subject->scene.mappings, address);
    if (mapping && !mapping->writable)
        return error_create(0, "'%s' cannot be set: it is in read-only memory, so the code may have its value built in",
                            assignment->name);
    return target_write(subject->target, &subject->scene.mappings, address, assignment->after.bytes,
                        assignment->after.size);
}

static size_t find_frame(const ThreadTrace *trace, const Registers *wanted)
{
    VECTOR_EACH (state, &trace->states)
        if (state->values[REGISTER_SP] == wanted->values[REGISTER_SP] &&
            state->values[REGISTER_PC] == wanted->values[REGISTER_PC])
            return (size_t)(state - trace->states.items);
    return SIZE_MAX;
}

/* Compilers count on the bits above a small value being its extension to 32, and on zeros above those. */
static uint64_t as_register(const Evaluator *evaluator, Datum value)
{
    Bits bits = 0;
    if (!type_is_integral(type_stripped(value.type)) || datum_read_bits(evaluator, value, &bits))
        memcpy(&bits, value.bytes, value.size);
    return value.size <= sizeof(uint32_t) ? (uint32_t)bits : (uint64_t)bits;
}

Error *variable_write(Evaluator *evaluator, const Assignment *assignment, RegisterHome *home)
{
    Subject *subject = evaluator->subject;
    if (!assignment->place.register_name)
        return write_memory(subject, assignment);
    unsigned number = 0;
    while (!text_equal(register_name_of(number), assignment->place.register_name))
        number++;
    CLEANUP(thread_trace_deinit)
    ThreadTrace trace = thread_trace(subject, subject_thread(subject, evaluator->thread->thread.tid));
    size_t frame = find_frame(&trace, &evaluator->activations->registers);
    if (frame == SIZE_MAX || (frame > 0 && (number == REGISTER_SP || number == REGISTER_PC)))
        return error_create(0, "$%s can be set only in the innermost frame", register_name_of(number));
    Error *error = register_home_find(subject, &trace, frame, number, home);
    return error ? error : register_home_write(subject, home, as_register(evaluator, assignment->after));
}
