/* Lines of source files. Each file is read once. */
#pragma once

#include "base/index.h"
#include "base/memory.h"

/* All zeros is an empty one. */
typedef struct {
    Index by_version; /* a file may be edited, and its program rebuilt, during a run */
    VECTOR(struct SourceText) files;
} SourceFiles;

void source_files_deinit(SourceFiles *files);

/* The line without its indentation, or NULL. A file that was changed after `built`, in nanoseconds, may no longer say
 * what the program does, so it yields NULL and sets `*changed`. */
char *source_line(SourceFiles *files, const char *path, unsigned line, uint64_t built, bool *changed);
