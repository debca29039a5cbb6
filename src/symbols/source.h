/* Lines of source files. */
#pragma once

#include "base/compiler.h"

/* The line without its indentation, or NULL. A file that was changed after `built`, in nanoseconds, may no longer say
 * what the program does, so it yields NULL and sets `*changed`. */
char *source_line(const char *path, unsigned line, uint64_t built, bool *changed);
