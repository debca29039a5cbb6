/* The limits on processors and threads that a process's control group sets. base/cgroup.h has those on memory, which
 * the agent needs too. Each returns false if there is no such limit. */
#pragma once

#include "base/compiler.h"

/* How long the nearest limit has held it back so far. */
bool cgroup_throttled(int pid, uint64_t *nanoseconds);

bool cgroup_tasks(int pid, uint64_t *count, uint64_t *limit);
