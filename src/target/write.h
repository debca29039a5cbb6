/* Changes the memory of a live process, whatever its protection. */
#pragma once

#include "target/target.h"

/* The bytes must lie in one mapping. Memory that is shared with other processes or a file is refused unless the process
 * could write it itself; so is a device's. .NET's compiled code is written through the file in memory behind it. */
Error *target_write(const Target *target, const MappingList *mappings, Address address, const void *bytes, size_t size);
