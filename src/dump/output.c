#include "dump/output.h"

#include <errno.h>

#include "base/sparse.h"
#include "base/system.h"

/* The process may be standing still meanwhile. */
enum { FASTEST_LEVEL = 1 };

static void compress(DumpOutput *output, ZSTD_inBuffer input, ZSTD_EndDirective directive)
{
    if (!output->compressor) {
        output->compressor = ZSTD_createCCtx();
        if (output->compressor)
            ZSTD_CCtx_setParameter(output->compressor, ZSTD_c_compressionLevel, FASTEST_LEVEL);
        else
            output->code = ENOMEM;
    }
    for (bool more = true; more && !output->code;) {
        char packed[128 * KIB];
        ZSTD_outBuffer buffer = {packed, sizeof packed, 0};
        size_t left = ZSTD_compressStream2(output->compressor, &buffer, &input, directive);
        output->code = ZSTD_isError(left) ? ENOMEM : -system_write_all(output->fd, packed, buffer.pos);
        more = directive == ZSTD_e_end ? left > 0 : input.pos < input.size;
    }
}

void dump_output_write(DumpOutput *output, const void *data, size_t size)
{
    if (output->code)
        return;
    if (output->form == DUMP_COMPRESSED)
        compress(output, (ZSTD_inBuffer){data, size, 0}, ZSTD_e_continue);
    else
        output->code = output->form == DUMP_SPARSE ? sparse_write(output->fd, data, size)
                                                   : -system_write_all(output->fd, data, size);
}

void dump_output_finish(DumpOutput *output)
{
    if (!output->code && output->form == DUMP_COMPRESSED)
        compress(output, (ZSTD_inBuffer){0}, ZSTD_e_end);
    if (!output->code && output->form == DUMP_SPARSE)
        output->code = sparse_finish(output->fd);
    ZSTD_freeCCtx(output->compressor);
    output->compressor = NULL;
}
