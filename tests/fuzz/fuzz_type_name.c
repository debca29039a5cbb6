/* The names that the .NET runtime gives its types. */
#include "fuzz.h"

#include <stdlib.h>

#include "base/memory.h"
#include "dotnet/type_name.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *name = copy_text_prefix((const char *)data, size);
    free(readable_type_name(name));
    return 0;
}
