#include "code/patch/wording.h"

#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/text.h"
#include "dotnet/objects.h"

enum { MAX_HOPS = 2, LEAST_TELLING_BYTES = 4, SURROGATES = 0xd800, LOW_SURROGATES = 0xdc00, PLANE = 0x10000 };

static bool add_units(Wording *wording, const char *text, size_t size)
{
    uint16_t *units = wording->characters;
    for (size_t at = 0, length; at < size; at += length) {
        int32_t code = utf8_decode(text + at, &length);
        if (code < 0)
            return false;
        if (code >= PLANE)
            units[wording->length++] = (uint16_t)(SURROGATES + ((code - PLANE) >> 10));
        units[wording->length++] = (uint16_t)(code >= PLANE ? LOW_SURROGATES + (code & 0x3ff) : code);
    }
    return true;
}

Error *wording_of(Runtime *runtime, const char *text, size_t size, Wording *wording)
{
    *wording =
        (Wording){runtime, allocate(size + 1, sizeof(uint16_t)), runtime ? 0 : size, runtime ? sizeof(uint16_t) : 1};
    if (runtime)
        return add_units(wording, text, size) ? NULL : error_create(0, "a string for .NET must be given in UTF-8");
    memcpy(wording->characters, text, size);
    return NULL;
}

void wording_deinit(Wording *wording)
{
    free(wording->characters);
}

static bool is_constant(const Scene *scene, Address address)
{
    const Mapping *mapping = mappings_find(&scene->mappings, address);
    return mapping && !mapping->writable;
}

static bool is_at(const Wording *wording, const Scene *scene, Address address)
{
    Runtime *runtime = wording->runtime;
    if (runtime ? method_table_of(code_read_word(scene, address)) != runtime->globals.string ||
                      object_length(runtime, (Instance){.object = address}) != wording->length
                : !is_constant(scene, address))
        return false;
    size_t size = (wording->length + 1) * wording->unit;
    AUTO_FREE void *bytes = allocate(size, 1);
    return code_read(scene, address + (runtime ? STRING_TEXT_OFFSET : 0), bytes, size) == size &&
           memcmp(bytes, wording->characters, size) == 0;
}

/* .NET has a literal's address in the code, or that of a handle; precompiled code has that of a cell for the handle. */
MentionList wording_mentions(const Wording *wording, const Scene *scene, const Course *course)
{
    MentionList mentions = {0};
    for (size_t place = 0; place < course->count; place++) {
        for (size_t i = 0; i < MAX_REFERENCES; i++) {
            const Reference *reference = &course_instruction(course, place)->references[i];
            bool is_load = reference->kind == REFERS_TO_MEMORY && course->turns[place].effect.kind == EFFECT_LOAD;
            if (reference->kind <= REFERS_TO_TARGET ||
                (reference->kind == REFERS_TO_MEMORY && !(is_load && wording->runtime)))
                continue;
            Mention mention = {place, reference, reference->address, 0};
            bool is_found = is_at(wording, scene, mention.string);
            for (; !is_found && wording->runtime && mention.hops < MAX_HOPS && mention.string; mention.hops++)
                is_found = is_at(wording, scene, mention.string = code_read_word(scene, mention.string));
            if (is_found)
                *VECTOR_ADD(&mentions) = mention;
        }
    }
    return mentions;
}

size_t wording_built_in(const Wording *wording, const Scene *scene, const Course *course)
{
    size_t size = wording->length * wording->unit;
    for (size_t place = 0; place < course->count && size >= LEAST_TELLING_BYTES; place++) {
        for (size_t i = 0; i < MAX_REFERENCES; i++) {
            const Reference *reference = &course_instruction(course, place)->references[i];
            bool is_loaded = reference->kind == REFERS_TO_MEMORY && !reference->is_written;
            uint64_t bytes = is_loaded ? code_read_word(scene, reference->address) : reference->address;
            size_t width = min_u64(min_u64(is_loaded ? reference->width : reference->size, sizeof bytes), size);
            if ((is_loaded || reference->kind == REFERS_TO_NUMBER) && width >= min_u64(size & ~3UL, sizeof bytes) &&
                memcmp(&bytes, wording->characters, width) == 0)
                return place;
        }
    }
    return NOT_INDEXED;
}

/* The collector of regions takes whatever lies outside its one range for a frozen object. That of segments has a range
 * that grows. */
static Error *check_collector(const Scene *scene)
{
    VECTOR_EACH (module, &scene->modules.records)
        if (text_equal(path_basename(module->path), "libclrgc.so"))
            return error_create(0, "the process uses the garbage collector of libclrgc.so, which could take a string "
                                   "that is made from outside for one of its own");
    return NULL;
}

/* A lock or a hash code is written to the header before the object. */
static Error *store_object(const Wording *wording, size_t room, PatchLedger *ledger, Address near, Address *address)
{
    size_t size = sizeof(Address) + STRING_TEXT_OFFSET + room;
    AUTO_FREE uint8_t *header = allocate(size, 1);
    uint8_t *object = header + sizeof(Address);
    memcpy(object, &wording->runtime->globals.string, sizeof(Address));
    memcpy(object + ARRAY_LENGTH_OFFSET, &(uint32_t){(uint32_t)wording->length}, sizeof(uint32_t));
    memcpy(object + STRING_TEXT_OFFSET, wording->characters, wording->length * wording->unit);
    Error *error = check_collector(&ledger->subject->scene);
    if (!error && !(error = patch_ledger_store(ledger, PART_OBJECTS, near, header, size, address)))
        *address += sizeof(Address);
    return error;
}

Error *wording_store(const Wording *wording, size_t least_length, PatchLedger *ledger, const Course *course,
                     const Mention *mention, Address *address)
{
    Address near = mention->reference->size < sizeof(Address) ? course_instruction(course, mention->place)->address : 0;
    size_t room = (max_u64(wording->length, least_length) + 1) * wording->unit;
    AUTO_FREE void *padded = memcpy(allocate(room, 1), wording->characters, wording->length * wording->unit);
    Error *error = wording->runtime ? store_object(wording, room, ledger, near, address)
                                    : patch_ledger_store(ledger, PART_CONSTANTS, near, padded, room, address);
    for (unsigned i = 0; i < mention->hops && !error; i++)
        error = patch_ledger_store(ledger, PART_CONSTANTS, near, &(Address){*address}, sizeof(Address), address);
    return error;
}
