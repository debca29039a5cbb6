#include "code/literals.h"

#include <stdlib.h>

#include "base/hash.h"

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
