/* A target's mappings and modules as they are now, with the means to unwind and name what is in them. */
#pragma once

#include "dotnet/runtime.h"
#include "stacks/unwinder.h"

typedef struct {
    const Target *target;
    Symbolizer *symbolizer;
    int view; /* as target_view */
    MappingList mappings;
    ModuleList modules;
    Unwinder *unwinder;
    Runtime *runtime; /* NULL unless it has loaded .NET */
    ManagedCode *managed;
    uint64_t code_hash;
    uint64_t generation; /* differs whenever the modules do, and between scenes */
} Scene;

/* It must not move afterwards, and must be deinitialized even after an error. */
Error *scene_init(Scene *scene, const Target *target, Symbolizer *symbolizer);
void scene_deinit(Scene *scene);

/* Reads the mappings again. After an error it is as it was. */
Error *scene_refresh(Scene *scene);

/* Moves the runtime's notes, if there is one. */
void scene_gather_notes(const Scene *scene, TextList *notes);

/* The path of the program, or NULL. */
const char *scene_program(const Scene *scene);

/* The module that holds the address, or NULL. */
const RecordModule *scene_module_at(const Scene *scene, Address address);

/* The symbol of the function that holds the address, or NULL. This reads no debugging information, so it is quick. */
const char *scene_function_at(const Scene *scene, Address address);

/* "cache", or "cache+0x28" within one that is larger than `size`; NULL if no variable is known to be there. The caller
 * frees it. */
char *scene_variable_at(const Scene *scene, Address address, size_t size);

/* Of the variable or function with this symbol, or C++ name. The program comes first. Fails if a module has several. */
bool scene_find_symbol(const Scene *scene, const char *name, Address *address);

/* As target_read, but what a core leaves out of a module's constant parts comes from its file. */
size_t scene_read(const Scene *scene, Address address, void *out, size_t size);
