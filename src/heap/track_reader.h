/* GuardRails' track files: a line for each block, with its size and return addresses, each followed by a comma. */
#pragma once

#include "base/lines.h"
#include "model/snapshot.h"

bool track_recognizes(const char *line);

/* `first` has been taken from `lines` already, or is NULL. The snapshot has the modules if they are known; otherwise
 * `binary`, if not NULL, is the program. */
Error *track_read(LineReader *lines, const Line *first, const char *binary, Snapshot *snapshot);
