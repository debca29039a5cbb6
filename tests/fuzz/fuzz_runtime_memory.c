/* What is read from a .NET runtime without its DAC: unwind data, and the tables of Reflection.Emit. The input is the
 * target's memory from BASE on, and begins with the addresses of a method's code, of an image and of an assembly. */
#include "fuzz.h"

#include <stdlib.h>

#include "dotnet/emitted_metadata.h"
#include "dotnet/unwind_info.h"
#include "symbols/ecma/method_name.h"

enum { BASE = 0x10000, CODE_BYTES = 32, MAX_METHODS = 8 };

static void unwind(Runtime *runtime, Range code, MethodParts parts)
{
    CfiRow row;
    for (Address pc = code.start; parts.count > 0 && pc < code.end; pc++)
        part_find_row(runtime, &parts.items[pc % parts.count], code, pc, true, &row);
    free(parts.items);
}

static void name_methods(Runtime *runtime, Address assembly)
{
    Metadata metadata;
    AUTO_FREE void *bytes = NULL;
    if (emitted_metadata_read(runtime, &(SosModule){.file = assembly}, &metadata, &bytes))
        for (uint32_t row = 1; row <= MAX_METHODS; row++)
            free(method_name(&metadata, token_of(TABLE_METHOD, row)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Target *self; /* for the addresses that lie outside the input */
    if (!self && target_open_process(getpid(), &self))
        abort();
    Runtime runtime = {.target = self, .copy = {{BASE, BASE + size}, data}};
    Cursor head = cursor_over(data, size);
    Address start = cursor_unsigned(&head, 8), image = cursor_unsigned(&head, 8), assembly = cursor_unsigned(&head, 8);
    Range code = {start, start + CODE_BYTES};
    unwind(&runtime, code, parts_of_compiled(&runtime, code, 0));
    unwind(&runtime, code, parts_of_precompiled(&runtime, code, image));
    name_methods(&runtime, assembly);
    return 0;
}
