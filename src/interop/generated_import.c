#include "interop/generated_import.h"

#include <string.h>

#include "base/text.h"
#include "dotnet/method_code.h"
#include "symbols/ecma/generated.h"

static bool calls(Runtime *runtime, const LoadedModule *module, Token caller, Token callee)
{
    uint8_t call[1 + sizeof callee] = {IL_CALL};
    memcpy(call + 1, &callee, sizeof callee);
    IlBody body;
    AUTO_FREE void *bytes = NULL;
    Error *error = method_il(runtime, &(SosMethod){.module = module->data.address, .token = caller}, &body, &bytes);
    bool is_found = !error && memmem(body.code.at, cursor_left(&body.code), call, sizeof call);
    error_destroy(error);
    return is_found;
}

/* Its name tells which method it is in, but only their IL tells which overload. */
Token import_as_written(Runtime *runtime, LoadedModule *module, Token method)
{
    Metadata *metadata = module->metadata;
    Origin origin = method_origin(metadata, method);
    if (origin.kind != ORIGIN_LOCAL_FUNCTION || !text_after(origin.local.text, "__PInvoke|"))
        return method;
    if (origin.method)
        return origin.method;
    RowList methods = metadata_list(metadata, origin.type, TYPE_DEF_METHODS);
    for (Token other; (other = metadata_next(metadata, &methods));)
        if (name_is(metadata_string(metadata, other, METHOD_NAME), origin.name) &&
            calls(runtime, module, other, method))
            return other;
    return method;
}
