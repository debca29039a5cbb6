/* Stores a core that comes down a pipe, as from the kernel. */
#pragma once

#include "base/error.h"
#include "dump/output.h"

/* Finishes the output. It stops early, and sets `is_cut`, rather than take the last free space of a file system: a
 * twentieth, or a gigabyte if that is less. */
Error *dump_relay(int input, DumpOutput *output, uint64_t *bytes, bool *is_cut);
