/* Finds what is defined outside functions: first in the frame's source file, then in its module, in the program, and in
 * the other modules. A name that could mean several things is an error. */
#pragma once

#include "values/datum.h"

/* What a name stands for. `datum.type` is NULL if it is not found. Of a type, only that is set. */
typedef struct {
    Datum datum;
    bool is_type;
} Meaning;

/* `names` are qualified, and tried in their order in each place. Unless `file` is NULL, only source files whose paths
 * end so are searched. */
Meaning globals_find(Evaluator *evaluator, const TextList *names, unsigned kinds, const char *file);
Meaning globals_find_one(Evaluator *evaluator, const char *name, unsigned kinds);

/* A struct, class, union or enum, in the module `own` or else in another. NULL if there is none, or if a module has
 * several; it does not fail the evaluator. */
Type *globals_find_tag(Evaluator *evaluator, const char *name, int own);

/* The module whose debugging information has a type, or NO_MODULE. */
int globals_module_of(Evaluator *evaluator, const Type *type);

Meaning meaning_of_entry(Evaluator *evaluator, const Activation *activation, const Named *named);

/* What debugging information is missing, such that a name may not have been found; or NULL. */
const char *globals_explain_gap(Evaluator *evaluator);
