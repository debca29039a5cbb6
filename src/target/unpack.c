#include "target/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "base/memory.h"
#include "base/sparse.h"

enum { PIECE_BYTES = MIB };

/* Returns 0 or an errno. Damage ends it early, which makes a truncated core. */
static int decompress(int from, int to)
{
    AUTO_FREE char *packed = allocate_pages(PIECE_BYTES), *plain = allocate_pages(PIECE_BYTES);
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_inBuffer input = {packed, 0, 0};
    int code = context ? 0 : ENOMEM;
    for (bool flushed = true; !code;) {
        if (input.pos == input.size && flushed) {
            ssize_t size = read(from, packed, PIECE_BYTES);
            if (size <= 0)
                break;
            input = (ZSTD_inBuffer){packed, (size_t)size, 0};
        }
        ZSTD_outBuffer output = {plain, PIECE_BYTES, 0};
        size_t result = ZSTD_decompressStream(context, &output, &input);
        code = sparse_write(to, plain, output.pos);
        flushed = output.pos < output.size;
        if (ZSTD_isError(result))
            break;
    }
    ZSTD_freeDCtx(context);
    return code ? code : sparse_finish(to);
}

Error *unpack_if_compressed(int *fd, const char *path)
{
    uint32_t magic;
    if (pread(*fd, &magic, sizeof magic, 0) != sizeof magic || magic != ZSTD_MAGICNUMBER)
        return NULL;
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder)
        folder = "/var/tmp";
    int plain = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600), code = plain < 0 ? errno : decompress(*fd, plain);
    close(*fd);
    *fd = plain;
    return code ? error_create(code, "cannot decompress %s into %s, which $TMPDIR can change", path, folder) : NULL;
}
