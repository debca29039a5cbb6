#include "code/patch/phrase.h"

#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/text.h"
#include "dotnet/objects.h"

enum { CELL_LOADS = 2, LEAST_TELLING_BYTES = 4, SURROGATES = 0xd800, LOW_SURROGATES = 0xdc00, PLANE = 0x10000 };

static bool add_units(Phrase *phrase, const char *text, size_t size)
{
    uint16_t *units = phrase->characters;
    for (size_t at = 0, length; at < size; at += length) {
        int32_t code = utf8_decode(text + at, &length);
        if (code < 0)
            return false;
        if (code >= PLANE)
            units[phrase->length++] = (uint16_t)(SURROGATES + ((code - PLANE) >> 10));
        units[phrase->length++] = (uint16_t)(code >= PLANE ? LOW_SURROGATES + (code & 0x3ff) : code);
    }
    return true;
}

Error *phrase_of(Runtime *runtime, const char *text, size_t size, Phrase *phrase)
{
    *phrase = (Phrase){runtime, copy_text_prefix(text, size), allocate(size + 1, sizeof(uint16_t)), runtime ? 0 : size,
                       runtime ? sizeof(uint16_t) : 1};
    if (runtime)
        return add_units(phrase, text, size) ? NULL : error_create(0, "a string for .NET must be given in UTF-8");
    memcpy(phrase->characters, text, size);
    return NULL;
}

void phrase_deinit(Phrase *phrase)
{
    free(phrase->text);
    free(phrase->characters);
}

/* A handle that compiled code names itself cannot be told from a static field, which must not be patched. */
CitationList phrase_citations(const Phrase *phrase, const MentionList *literals, const Course *course)
{
    CitationList citations = {0};
    VECTOR_EACH (literal, literals) {
        const Referent *referent = &literal->referent;
        if (referent->kind != (phrase->runtime ? REFERENT_MANAGED_STRING : REFERENT_STRING) ||
            !text_equal(referent->text, phrase->text) ||
            (phrase->runtime &&
             object_length(phrase->runtime, (Instance){.object = referent->address}) != phrase->length))
            continue;
        VECTOR_EACH (use, &literal->uses) {
            size_t place = body_find(&course->body, use->instruction.address);
            bool is_load = use->reference.kind == REFERS_TO_MEMORY;
            if (place != NOT_INDEXED && referent->loads == (is_load ? CELL_LOADS : 0))
                *VECTOR_ADD(&citations) = (Citation){place, use->reference, referent->address, is_load};
        }
    }
    return citations;
}

size_t phrase_built_in(const Phrase *phrase, const Scene *scene, const Course *course)
{
    size_t size = phrase->length * phrase->unit;
    for (size_t place = 0; place < course->count && size >= LEAST_TELLING_BYTES; place++) {
        for (size_t i = 0; i < MAX_REFERENCES; i++) {
            const Reference *reference = &course_instruction(course, place)->references[i];
            bool is_loaded = reference->kind == REFERS_TO_MEMORY && !reference->is_written;
            uint64_t bytes = is_loaded ? code_read_word(scene, reference->address) : reference->address;
            size_t width = min_u64(min_u64(is_loaded ? reference->width : reference->size, sizeof bytes), size);
            if ((is_loaded || reference->kind == REFERS_TO_NUMBER) && width >= min_u64(size & ~3UL, sizeof bytes) &&
                memcmp(&bytes, phrase->characters, width) == 0)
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
static Error *store_object(const Phrase *phrase, size_t room, PatchLedger *ledger, Address near, Address *address)
{
    size_t size = sizeof(Address) + STRING_TEXT_OFFSET + room;
    AUTO_FREE uint8_t *header = allocate(size, 1);
    uint8_t *object = header + sizeof(Address);
    memcpy(object, &phrase->runtime->globals.string, sizeof(Address));
    memcpy(object + ARRAY_LENGTH_OFFSET, &(uint32_t){(uint32_t)phrase->length}, sizeof(uint32_t));
    memcpy(object + STRING_TEXT_OFFSET, phrase->characters, phrase->length * phrase->unit);
    Error *error = check_collector(&ledger->subject->scene);
    if (!error && !(error = patch_ledger_store(ledger, PART_OBJECTS, near, header, size, address)))
        *address += sizeof(Address);
    return error;
}

Error *phrase_store(const Phrase *phrase, size_t least_length, PatchLedger *ledger, Address near,
                    const Citation *citation, Address *address)
{
    size_t room = (max_u64(phrase->length, least_length) + 1) * phrase->unit;
    AUTO_FREE void *padded = memcpy(allocate(room, 1), phrase->characters, phrase->length * phrase->unit);
    Error *error = phrase->runtime ? store_object(phrase, room, ledger, near, address)
                                   : patch_ledger_store(ledger, PART_CONSTANTS, near, padded, room, address);
    for (unsigned i = 0; citation->is_indirect && i < CELL_LOADS && !error; i++)
        error = patch_ledger_store(ledger, PART_CONSTANTS, near, &(Address){*address}, sizeof(Address), address);
    return error;
}
