/* What the native side of a P/Invoke gets, once the runtime has marshalled it. */
#pragma once

#include "dotnet/loader.h"
#include "interop/passing.h"
#include "symbols/ecma/signature.h"

/* `import` is a row of the module's table of imports, and `declared` is of its method. Empty if nothing is known. */
Passing marshalled_passing(Runtime *runtime, LoadedModule *module, Token import, const DeclaredList *declared);
