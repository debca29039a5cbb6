/* .NET assemblies, and the PDBs embedded in them. */
#include "fuzz.h"

#include <stdlib.h>

#include "base/memory.h"
#include "symbols/ecma/assembly.h"
#include "symbols/ecma/method_name.h"

enum { MAX_METHODS = 200 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Assembly assembly;
    Error *error = assembly_read(cursor_over(data, size), &assembly);
    for (uint32_t row = 1; !error && row <= min_u64(assembly.metadata.tables[TABLE_METHOD].count, MAX_METHODS); row++) {
        free(method_name(&assembly.metadata, token_of(TABLE_METHOD, row)));
        assembly_has_il_offset(&assembly, token_of(TABLE_METHOD, row), row);
    }
    AUTO_FREE uint8_t *inflated = NULL;
    if (!error && assembly.embeds_pdb && !(error = assembly_inflate_pdb(&assembly, &inflated, &size)))
        error = pdb_read(cursor_over(inflated, size), &(Pdb){0});
    error_destroy(error);
    return 0;
}
