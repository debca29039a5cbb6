/* The limits that this process's control group sets. Async-signal-safe. */
#pragma once

#include "base/compiler.h"

/* The machine's memory, or the limit of the cgroup if that is lower. */
uint64_t memory_available(void);

/* How much more can be used before the machine or the cgroup runs short. */
uint64_t memory_headroom(void);
