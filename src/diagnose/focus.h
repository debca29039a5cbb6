/* --focus by function: a pattern selects the sites that have a matching function, inlined or not, in their frames. */
#pragma once

#include "model/frame.h"

/* A pattern matches a function's whole name, or its name without return type and parameters. */
bool focus_matches(const OptionList *patterns, const CallStack *site);

/* A pattern, quoted for the shell, that selects the site of this allocation; NULL if it has no names. */
char *focus_pattern_for(const CallStack *allocated);
