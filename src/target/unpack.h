/* Makes a compressed core readable at random. */
#pragma once

#include "base/error.h"

/* If the file is compressed with zstd, `*fd` becomes that of a sparse file without a name in $TMPDIR, or /var/tmp,
 * which holds as much as can be decompressed. */
Error *unpack_if_compressed(int *fd, const char *path);
