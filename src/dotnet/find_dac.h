/* Finds the DAC of a runtime's very build. One of another build would answer, and be wrong. */
#pragma once

#include "dotnet/runtime.h"

#define DAC_FILE_NAME "libmscordaccore.so"

/* What the user has named. It holds for every runtime from now on. */
typedef struct {
    const char *dac; /* a file or its folder; or NULL */
} DacSources;

void dac_sources_set(const DacSources *sources);

/* The stamp that a runtime and its DAC share; NULL if it cannot be read. The caller frees it. */
char *runtime_version(Runtime *runtime, const RecordModule *module);

/* Opens it. The error names the version that is needed, and what was found instead. */
Error *find_dac(Runtime *runtime, const RecordModule *module, int *fd);
