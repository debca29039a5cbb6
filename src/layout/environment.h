/* The environment that puts a program under the agent. The launcher builds it for the first program, and the agent for
 * each later one. Async-signal-safe. */
#pragma once

#include "base/compiler.h"

#define AGENT_FILE_NAME "libinquest.so"
#define CRASH_AGENT_FILE_NAME "libinquest-crash.so"
#define OPTIONS_VARIABLE "INQUEST_OPTIONS"
#define CHANNEL_VARIABLE "INQUEST_CHANNEL"

enum { MAX_OPTIONS_BYTES = 32 * KIB };

typedef struct {
    const char *agent;   /* the path of the library; NULL takes the agent out of the environment */
    const char *options; /* NULL: leave the variable as it is */
    const char *channel; /* likewise */
} Preload;

/* The value of a variable, or NULL. `environment` may be NULL. */
const char *environment_get(char *const *environment, const char *name);

/* Whether the agent comes first in LD_PRELOAD. */
bool environment_preloads_agent(char *const *environment);

/* How many bytes environment_build needs. */
size_t environment_size(char *const *environment, const Preload *preload);

/* Builds the new environment in `storage`, which is aligned for pointers. It shares strings with the old one. */
char **environment_build(char *const *environment, const Preload *preload, void *storage, size_t size);
