/* The limits that a process's control group sets. Async-signal-safe. */
#pragma once

#include "base/compiler.h"

/* The machine's memory, or the limit of the cgroup if that is lower. */
uint64_t memory_available(void);
uint64_t memory_available_to(int pid);

/* How much more can be used before the machine or the cgroup runs short. */
uint64_t memory_headroom(void);

/* The same for another process, counting as free the cached files that the kernel would drop first. */
uint64_t memory_headroom_of(int pid);

typedef struct {
    uint64_t bytes; /* 0 if there is no limit */
    uint64_t usage; /* by all that it covers, without those cached files */
} MemoryLimit;

/* Of the limits on the process's cgroup and those above it, the one that leaves the least room. */
MemoryLimit memory_limit_of(int pid);

/* These two go by the nearest limit on processors or on threads, and return false if there is none. The first tells how
 * long that has held the process back so far. */
bool cgroup_throttled(int pid, uint64_t *nanoseconds);
bool cgroup_tasks(int pid, uint64_t *count, uint64_t *limit);
