/* The generator of LibraryImport marshals in a method of its own, and imports the function as a local one of that. */
#pragma once

#include "dotnet/loader.h"

/* The method that the programmer has declared for an imported one: that outer method, or else itself. */
Token import_as_written(Runtime *runtime, LoadedModule *module, Token method);
