#include "code/literals.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "dotnet/loader.h"
#include "dotnet/method_code.h"

enum { LARGEST_SMALL_NUMBER = 255 };

static bool is_literal(const Referent *referent, const Reference *reference)
{
    int64_t number = reference->size == 4 ? (int32_t)reference->address : (int64_t)reference->address;
    return referent->text || (referent->kind == REFERENT_NONE && reference->kind == REFERS_TO_NUMBER &&
                              (number > LARGEST_SMALL_NUMBER || number < -LARGEST_SMALL_NUMBER));
}

static bool leaves_function(const Referent *referent, const Reference *reference)
{
    (void)reference;
    return referent->kind != REFERENT_NONE && referent->kind != REFERENT_LABEL;
}

typedef struct {
    Namer namer;
    bool (*is_wanted)(const Referent *referent, const Reference *reference);
    MentionList *mentions;
    Index places;
} Gathering;

static void gather_one(Gathering *gathering, const Instruction *instruction, const Reference *reference)
{
    Referent referent = referent_of(&gathering->namer, reference);
    if (!gathering->is_wanted(&referent, reference)) {
        referent_deinit(&referent);
        return;
    }
    uint64_t key = hash_text(hash_word(hash_word(0, reference->address), referent.kind), referent.text);
    size_t place = index_intern(&gathering->places, key, gathering->mentions->count);
    if (place == gathering->mentions->count)
        VECTOR_ADD(gathering->mentions)->referent = referent;
    else
        referent_deinit(&referent);
    *VECTOR_ADD(&gathering->mentions->items[place].uses) = (Use){*instruction, *reference};
}

static Error *gather(Gathering *gathering)
{
    CLEANUP(body_deinit) Body body = {0};
    *gathering->mentions = (MentionList){0};
    Error *error = body_read(&body, &gathering->namer.subject->scene, &gathering->namer.function->ranges);
    VECTOR_EACH (step, &body.steps)
        for (size_t i = 0; i < MAX_REFERENCES; i++)
            gather_one(gathering, &step->instruction, &step->instruction.references[i]);
    namer_deinit(&gathering->namer);
    index_deinit(&gathering->places);
    return error;
}

Error *function_literals(Subject *subject, const Function *function, MentionList *literals)
{
    return gather(&(Gathering){{.subject = subject, .function = function}, is_literal, .mentions = literals});
}

static void add_unloaded(MentionList *literals, Cursor units)
{
    AUTO_FREE uint16_t *aligned = allocate(cursor_left(&units) + 1, 1);
    memcpy(aligned, units.at, cursor_left(&units));
    AUTO_FREE char *text = utf16_to_text(aligned, cursor_left(&units) / sizeof *aligned);
    VECTOR_EACH (known, literals)
        if (known->referent.kind == REFERENT_MANAGED_STRING && text_equal(known->referent.text, text))
            return;
    VECTOR_ADD(literals)->referent =
        (Referent){REFERENT_MANAGED_STRING, .text = copy_text(text), .remark = copy_text("only in the IL")};
}

void literals_add_unloaded(Subject *subject, const Function *function, MentionList *literals)
{
    Runtime *runtime = subject->scene.runtime;
    SosMethod method;
    IlBody il;
    AUTO_FREE void *bytes = NULL;
    if (!function->descriptor || !method_at(runtime, function->descriptor, &method) || method.is_dynamic)
        return;
    Error *error = method_il(runtime, &method, &il, &bytes);
    Metadata *metadata = error ? NULL : loader_metadata(runtime, loader_module(runtime, method.module));
    error_destroy(error);
    for (uint32_t offset = 0, next; metadata && offset < cursor_left(&il.code); offset = next) {
        char unwanted[1];
        Writer writer = WRITER_OVER(unwanted);
        if (!(next = il_write_instruction(&writer, &il, offset, NULL, 0)))
            return;
        Cursor units = il_literal_at(&il, offset, metadata);
        if (!units.failed)
            add_unloaded(literals, units);
    }
}

Error *function_references(Subject *subject, const Function *function, MentionList *references)
{
    return gather(&(Gathering){{subject, function, .seeks_rivals = true}, leaves_function, .mentions = references});
}

void mentions_deinit(MentionList *mentions)
{
    VECTOR_EACH (mention, mentions) {
        referent_deinit(&mention->referent);
        free(mention->uses.items);
    }
    free(mentions->items);
}
