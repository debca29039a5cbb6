/* Tells the type of a C++ object from its first word, by the Itanium ABI. */
#pragma once

#include "stacks/scene.h"

/* The class whose whole objects begin with this word, as its symbol or its RTTI names it. NULL if the word is not known
 * to point to a vtable. The caller frees it. */
char *vtable_type(const Scene *scene, uint64_t word);
