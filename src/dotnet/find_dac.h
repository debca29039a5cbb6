/* Finds the DAC of a runtime's very build. One of another build would answer, and be wrong. */
#pragma once

#include "dotnet/runtime.h"

#define DAC_FILE_NAME "libmscordaccore.so"

/* The file, or its folder, that the user has named. It holds for every runtime from now on. */
void dac_set_path(const char *path);

/* The stamp that a runtime and its DAC share; NULL if it cannot be read. The caller frees it. */
char *runtime_version(Runtime *runtime, const RecordModule *module);

/* Opens it. The error names the version that is needed, and what was found instead. */
Error *find_dac(Runtime *runtime, const RecordModule *module, int *fd);
