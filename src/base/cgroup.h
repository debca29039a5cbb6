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
