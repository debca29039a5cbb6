/* A type's name in the runtime's notation. The DAC has none for a type that Reflection.Emit has made, nor for an array
 * or a generic type over one, so those are put together from metadata. */
#pragma once

#include "dotnet/types.h"

/* "System.Collections.Generic.List`1[[Shop.Order]]", or NULL. The caller frees it. */
char *type_full_name(Runtime *runtime, const ManagedType *type);
