/* Finds a thread's copy of a module's thread-local variables, without running any code. */
#pragma once

#include "stacks/scene.h"
#include "symbols/elf/dwarf/locations.h"

/* For a library it needs glibc 2.34 or later, whose libc.so describes the loader's tables for debuggers. */
Lack thread_storage_find(const Scene *scene, Address thread_pointer, int module, ThreadOffset place, Address *address);
