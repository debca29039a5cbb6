/* Makes a compressed core readable at random. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* If the file is compressed with zstd, `*fd` becomes that of a sparse file without a name in $TMPDIR, or /var/tmp,
 * which holds as much as can be decompressed. */
Error *unpack_if_compressed(int *fd, const char *path);

/* Whether a file that begins with these bytes, which end with a NUL, is ELF or may be once it is unpacked. */
static inline bool begins_like_core(const char *start)
{
    return text_after(start, "\177ELF") || text_after(start, "\x28\xb5\x2f\xfd");
}
