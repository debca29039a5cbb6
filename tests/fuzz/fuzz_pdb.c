/* Portable PDBs. */
#include "fuzz.h"

#include <stdlib.h>

#include "symbols/ecma/pdb.h"

enum { MAX_METHODS = 200 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Pdb pdb;
    Error *error = pdb_read(cursor_over(data, size), &pdb);
    for (uint32_t row = 1; !error && row <= MAX_METHODS; row++) {
        SourceLine found;
        bool intact = pdb_find_line(&pdb, token_of(TABLE_METHOD, row), row % 2 ? row : 0, &found);
        if ((found.file && !intact) || !found.file != !found.line)
            __builtin_trap();
        free(found.file);
    }
    error_destroy(error);
    return 0;
}
