/* Finds where a compiler has built the length of a literal into the code, and changes it where that is sound. */
#pragma once

#include "code/patch/ledger.h"
#include "code/patch/trail.h"

/* What to do about a number that equals the length and goes, with the string, to code that is not known. */
typedef enum { LENGTH_CHECK, LENGTH_CHANGE, LENGTH_KEEP } LengthChoice;

typedef struct {
    const Scene *scene;
    const Course *course;
    const Holders *trail; /* of the pointer */
    size_t old_length;
    size_t new_length;
    LengthChoice choice;
} LengthQuestion;

/* Appends edits, or gives the reason why the length cannot change. */
Error *lengths_plan(const LengthQuestion *question, EditList *edits);

/* One that gives another value to a reference of an instruction. Fails if that cannot hold it. */
Error *edit_of_reference(const Instruction *instruction, const Reference *reference, EditRole role, uint64_t value,
                         Edit *edit);
