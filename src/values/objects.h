/* The members and bases of structs, unions and classes, and the true types of C++ objects. */
#pragma once

#include "values/datum.h"

/* A field or a direct base. */
Datum object_part(Evaluator *evaluator, Datum object, const Member *member);

/* These search bases and anonymous members too. The type of the result is NULL if there is none. */
Datum object_find_member(Evaluator *evaluator, Datum object, const char *name);
Datum object_find_base(Evaluator *evaluator, Datum object, Type *base);

/* Also looks in the whole object. Fails, and names the fields that exist. */
Datum object_member(Evaluator *evaluator, Datum object, const char *name);

/* The whole of which an object is a base, by its vtable. The type is NULL if it is no more than it seems, or if that is
 * not known. `name`, unless it is NULL, gets the name of the class, even if that has no debugging information. */
Datum object_whole(Evaluator *evaluator, Datum object, const char **name);

bool is_same_record(Type *a, Type *b);

/* Fails, and says why the members of a type are not known. */
void complain_of_declaration(Evaluator *evaluator, Type *type);
