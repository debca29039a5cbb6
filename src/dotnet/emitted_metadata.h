/* The metadata of a module that Reflection.Emit has made. Only under a debugger does the runtime write that out in the
 * form of a file, so this reads the tables that it keeps open for writing. */
#pragma once

#include "dotnet/runtime.h"
#include "symbols/ecma/metadata.h"

/* The metadata borrows `*bytes`, which the caller frees even after a failure. */
bool emitted_metadata_read(Runtime *runtime, const SosModule *module, Metadata *metadata, void **bytes);
