/* What a core leaves out of the files that a .NET process has mapped: its assemblies, and the runtime itself. */
#pragma once

#include "dotnet/runtime.h"

struct MappedFiles *mapped_files_create(void);
void mapped_files_destroy(struct MappedFiles *files);

/* Returns how many bytes it has found; at most to the end of the page. A file of another build is not used. */
size_t mapped_files_read(Runtime *runtime, Address address, void *out, size_t size);
