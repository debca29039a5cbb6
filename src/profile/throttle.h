/* How long the processor limit of a process's control group has held it back. */
#pragma once

#include "base/compiler.h"

/* Gives the nanoseconds so far, of the nearest group with a limit. False if there is none. */
bool throttled_time(int pid, uint64_t *nanoseconds);
