/* Finds the calls that never return. */
#pragma once

#include "code/referent.h"

/* A flag for each step of the namer's function. A call counts if no code follows it, if its callee has no way back, or
 * if that is one of those that C and C++ define so. The caller frees them. */
bool *dead_ends_find(Namer *namer, const Body *body);

/* False only if the namer's function is seen to have no way back to its caller. */
bool function_may_return(Namer *namer);
