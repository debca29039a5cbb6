/* What must be found out and set up before a program starts under the agent. */
#pragma once

#include "base/error.h"
#include "layout/options.h"
#include "layout/program.h"

/* A file of ours: beside the command, as built, or where it is installed. The caller frees the path. */
Error *find_companion(const char *name, const char *what, char **path);

/* The environment for the program, in one allocation. */
Error *prepare_environment(const Options *options, const char *channel, Obstacle obstacle, char ***environment);

/* Whether the program has an allocator linked in under other names than malloc, which no look at symbols shows. */
bool has_private_allocator(const char *path);
