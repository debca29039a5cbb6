/* What a function refers to outside itself, with the instructions that do so. */
#pragma once

#include "code/referent.h"

typedef struct {
    Instruction instruction;
    Reference reference; /* which of its references it is */
} Use;

/* For a string, `referent.text` is its text and `referent.address` its first character or its object. An operand holds
 * that address itself, or with `referent.loads` the start of that many pointers that lead there. */
typedef struct {
    Referent referent;
    VECTOR(Use) uses;
} Mention;

/* In the order of their first uses. */
typedef VECTOR(Mention) MentionList;

/* C strings, .NET strings, constants in memory, and immediates of four or eight bytes that are not small. */
Error *function_literals(Subject *subject, const Function *function, MentionList *literals);

/* Adds, without uses, the strings of a managed method's IL that are not among them: the runtime loads a literal on a
 * rare path only when that is taken, and precompiled code binds each at its first use. */
void literals_add_unloaded(Subject *subject, const Function *function, MentionList *literals);

/* All that has an address outside the function. */
Error *function_references(Subject *subject, const Function *function, MentionList *references);

void mentions_deinit(MentionList *mentions);
