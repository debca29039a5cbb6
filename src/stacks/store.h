/* Raw stacks, each distinct one once, with the modules that they are in. They outlast the process, and get their names
 * when that holds nobody up. All zeros is an empty store. */
#pragma once

#include "base/index.h"
#include "stacks/scene.h"

typedef struct {
    VECTOR(RecordModule) modules; /* each owns its path */
    VECTOR(Unwound) stacks;       /* whose modules are places in those */
    Index stack_places;
    Index module_places;
    uint64_t generation; /* of the scene that `translation` is for */
    VECTOR(int) translation;
} StackStore;

/* Copies a stack whose modules are the scene's. Returns its place. */
size_t stack_store_add(StackStore *store, const Scene *scene, const Unwound *unwound);

/* The same, for one whose modules are places in an array. */
size_t stack_store_add_from(StackStore *store, const RecordModule *modules, const Unwound *unwound);

/* `pid` is the process, if it may still be running, or 0. What is missing is added to `notes`. */
CallStack stack_store_name(const StackStore *store, size_t place, Symbolizer *symbolizer, int pid, TextList *notes);

void stack_store_deinit(StackStore *store);
