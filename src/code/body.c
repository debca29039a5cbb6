#include "code/body.h"

#include <stdlib.h>
#include <string.h>

size_t code_read(const Scene *scene, Address address, void *out, size_t size)
{
    size_t done = scene_read(scene, address, out, size);
    return done < size && scene->runtime
               ? done + runtime_read(scene->runtime, address + done, (char *)out + done, size - done)
               : done;
}

Address code_read_word(const Scene *scene, Address address)
{
    Address word;
    return code_read(scene, address, &word, sizeof word) == sizeof word ? word : 0;
}

Instruction code_instruction_at(const Scene *scene, Address address)
{
    uint8_t bytes[MAX_INSTRUCTION_BYTES];
    size_t size = code_read(scene, address, bytes, sizeof bytes);
    return size ? instruction_decode(address, bytes, size) : (Instruction){address, .length = 1, .flow = FLOW_INVALID};
}

static Step compare_step(Address address, const uint8_t *bytes, const uint8_t *original, size_t size)
{
    Step step = {.has_breakpoint = *bytes == BREAKPOINT_BYTE && *original != BREAKPOINT_BYTE};
    uint8_t hidden[MAX_INSTRUCTION_BYTES];
    size = min_u64(size, sizeof hidden);
    memcpy(hidden, bytes, size);
    hidden[0] = step.has_breakpoint ? *original : *bytes;
    step.instruction = instruction_decode(address, hidden, size);
    step.is_changed = memcmp(bytes, original, step.instruction.length) != 0;
    return step;
}

static void add_step(Body *body, Step step)
{
    index_intern(&body->places, step.instruction.address, body->steps.count);
    *VECTOR_ADD(&body->steps) = step;
}

static void add_changed(Body *body, Address start, const uint8_t *bytes, const uint8_t *original, size_t size)
{
    for (size_t at = 0, boundary = 0; at < size;) {
        Step step = compare_step(start + at, bytes + at, original + at, size - at);
        add_step(body, step);
        at += step.instruction.length;
        while (boundary < at)
            boundary += instruction_decode(0, original + boundary, size - boundary).length;
        if (boundary == at || (step.instruction.flow != FLOW_JUMP && step.instruction.flow != FLOW_RETURN))
            continue;
        Step rest = {{start + at, .length = (uint8_t)(boundary - at), .flow = FLOW_INVALID},
                     .is_changed = memcmp(bytes + at, original + at, boundary - at) != 0};
        memcpy(rest.instruction.bytes, bytes + at, boundary - at);
        add_step(body, rest);
        at = boundary;
    }
}

Error *body_add(Body *body, const Scene *scene, Range range)
{
    size_t size = range.end - range.start;
    if (size > MAX_BODY_BYTES)
        return error_create(0, "the code at 0x%lx has %zu bytes, and at most %d are decoded", range.start, size,
                            MAX_BODY_BYTES);
    AUTO_FREE uint8_t *bytes = allocate(size + 1, 1);
    size_t got = code_read(scene, range.start, bytes, size);
    if (got < size)
        return error_create(0, "cannot read the code at 0x%lx", range.start + got);
    const RecordModule *module = scene_module_at(scene, range.start);
    const uint8_t *original =
        module ? symbolizer_contents(scene->symbolizer, module, scene->view, range.start - module->bias, size) : NULL;
    if (original && memcmp(bytes, original, size) != 0) {
        add_changed(body, range.start, bytes, original, size);
        return NULL;
    }
    for (size_t at = 0; at < size; at += body->steps.items[body->steps.count - 1].instruction.length)
        add_step(body, (Step){.instruction = instruction_decode(range.start + at, bytes + at, size - at)});
    return NULL;
}

Error *body_read(Body *body, const Scene *scene, const RangeList *ranges)
{
    Error *error = NULL;
    for (size_t i = 0; i < ranges->count && !error; i++)
        error = body_add(body, scene, ranges->items[i]);
    return error;
}

void body_deinit(Body *body)
{
    free(body->steps.items);
    index_deinit(&body->places);
}
