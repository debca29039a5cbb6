/* What a name means in the current frame, by the rules of C and C++: a local, a member of `this`, or something in one
 * of the scopes around the function. Using-directives are not followed. */
#pragma once

#include "values/globals.h"

/* `name` may be qualified, and may start with "::". `file` is as for globals_find. A symbol without debugging
 * information is found too, and has an unknown type. */
Meaning lookup_name(Evaluator *evaluator, const char *name, unsigned kinds, const char *file);

/* The same, but it fails if there is none. */
Meaning lookup_or_fail(Evaluator *evaluator, const char *name, unsigned kinds, const char *file);

/* "rsp", in any case; also "sp" and "pc". */
Datum lookup_register(Evaluator *evaluator, const char *name);
