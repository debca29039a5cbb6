/* Values as a C# programmer would write them. */
#pragma once

#include "dotnet/objects.h"

/* A primitive or an enum as a bare number; a reference, a pointer or a value type as an address of 16 digits. NULL if
 * the place is not known or cannot be read. The caller frees it. */
char *place_raw_text(Runtime *runtime, Place place);

/* In a few words: `42`, `true`, `Fragile | Cold`, `"text"`, `null`, `{X = 7, Y = 0.1}`, `Shop.Order`,
 * `List<int> (Count = 3)`. NULL as above. The caller frees it. */
char *place_text(Runtime *runtime, Place place);

/* The same for an object or value. */
char *instance_text(Runtime *runtime, Instance instance);
