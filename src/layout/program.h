/* Tells, before a program is executed, whether the agent can check it. Async-signal-safe. */
#pragma once

#include "base/writer.h"

typedef enum {
    OBSTACLE_NONE,
    OBSTACLE_STATIC,
    OBSTACLE_PRIVILEGED,
    OBSTACLE_SANITIZER,
    OBSTACLE_ARCHITECTURE,
    OBSTACLE_OWN_MALLOC,
    OBSTACLE_PRIVATE_ALLOCATOR,
    OBSTACLE_AGENT_NOT_LOADED,
} Obstacle;

extern const char *const obstacle_names[];

/* Looks at the file, or at the interpreter of a script. What cannot be read or executed is no obstacle. */
Obstacle program_obstacle(const char *path);

/* Whether the program must be executed without the agent, which would break it or make its loader complain. */
static inline bool obstacle_repels_agent(Obstacle obstacle)
{
    return obstacle == OBSTACLE_SANITIZER || obstacle == OBSTACLE_ARCHITECTURE;
}

/* Finds the file that execvp would run. `search_path` may be NULL. */
bool program_find(const char *name, const char *search_path, char *path, size_t capacity);

/* "cannot check PROGRAM: why; what to do" */
void obstacle_explain(Writer *writer, Obstacle obstacle, const char *program);
