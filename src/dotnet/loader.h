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

/* With a question begun. NULL if it cannot be read. */
Metadata *loader_metadata(Runtime *runtime, LoadedModule *module);

/* Whether it is among all of them. The DAC takes any readable memory for a module. */
bool loader_has_module(Runtime *runtime, Address address);

/* Its file's name without the folder, or else what it calls itself. Never NULL. */
const char *loader_module_name(Runtime *runtime, LoadedModule *module);

/* Whether `word` is that name in any case, with or without ".dll"; or its address in hex; or "*". */
bool loader_module_matches(Runtime *runtime, LoadedModule *module, const char *word);

/* 0 if there is none. */
Address loader_system_domain(Runtime *runtime);

/* The definition of a type, named as for loader_find_type. 0 if there is none, or `metadata` is NULL. */
Token loader_type_token(Metadata *metadata, const char *name);

/* The definition of a type that `*module` defines or refers to. `*module` becomes the one that has it. 0 if that is not
 * loaded, or if several are that could be it. */
Token loader_definition(Runtime *runtime, LoadedModule **module, Token type);

/* Visits the methods of the module that have a name such as "Shop.Order.Total", loaded or not. */
typedef void MethodVisitor(void *context, Address module, Token method);
void loader_each_method_named(Runtime *runtime, LoadedModule *module, const char *name, MethodVisitor *visit,
                              void *context);

/* The method table or method descriptor for a token of the module; 0 if that has not been loaded. */
Address loader_resolve(Runtime *runtime, Address module, Token token);

/* The method table of a type that is loaded, or 0. The name is as in metadata: "System.Collections.Generic.List`1",
 * or "Outer+Inner". `module` may be 0, for any. */
Address loader_find_type(Runtime *runtime, Address module, const char *name);

void loader_destroy(struct Loader *loader);
