/* The P/Invokes of a .NET process, each compared with the native function that it calls. */
#pragma once

#include "dotnet/loader.h"
#include "interop/passing.h"
#include "stacks/scene.h"

typedef struct {
    const char *library; /* as it is declared; this and the next borrow the metadata */
    const char *entry;
    char *declaration;
    const RecordModule *native; /* the scene's module that has the function, or NULL */
    char *prototype;            /* or NULL */
    Agreement agreement;
    char *reason; /* unless it is a match */
} Pinvoke;

/* `import` is a row of the module's table of imports. `function` is the address that the runtime has found for it, or 0
 * to look for that. The scene's runtime must be ready, and the module have metadata. */
Pinvoke pinvoke_examine(const Scene *scene, LoadedModule *module, Token import, Address function);
void pinvoke_deinit(Pinvoke *pinvoke);

bool module_is_framework(const LoadedModule *module);
