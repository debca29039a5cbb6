/* The modules that the runtime has loaded, and their metadata. What is given out holds until runtime_forget. */
#pragma once

#include "dotnet/runtime.h"
#include "symbols/ecma/metadata.h"

typedef struct {
    SosModule data;
    char *path; /* NULL if it is dynamic, or was loaded from memory */
    void *bytes;
    Metadata *metadata;
    bool is_read;
} LoadedModule;

/* NULL if no module is there. */
LoadedModule *loader_module(Runtime *runtime, Address address);

/* All of them; System.Private.CoreLib is first. */
const AddressList *loader_modules(Runtime *runtime);

/* With a question begun. NULL for a dynamic module, and if it cannot be read. */
Metadata *loader_metadata(Runtime *runtime, LoadedModule *module);

/* The method table of a type that is loaded, or 0. The name is as in metadata: "System.Collections.Generic.List`1",
 * or "Outer+Inner". `module` may be 0, for any. */
Address loader_find_type(Runtime *runtime, Address module, const char *name);

void loader_destroy(struct Loader *loader);
