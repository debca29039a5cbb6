/* Where the bytes of a dump go. After a failure it takes no more, and `code` has the errno. */
#pragma once

#include <zstd.h>

#include "base/compiler.h"

typedef enum { DUMP_PLAIN, DUMP_SPARSE, DUMP_COMPRESSED } DumpForm;

typedef struct {
    int fd;
    DumpForm form; /* only a new file can be sparse */
    int code;
    ZSTD_CCtx *compressor;
} DumpOutput;

void dump_output_write(DumpOutput *output, const void *data, size_t size);

/* Ends the data, and frees what the output holds. The descriptor stays open. */
void dump_output_finish(DumpOutput *output);
