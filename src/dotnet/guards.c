#include "dotnet/guards.h"

#include <string.h>

#include "base/text.h"
#include "dotnet/loader.h"
#include "dotnet/method_code.h"
#include "symbols/ecma/members.h"

enum { STEP_BYTES = 5, ARGUMENT_BYTES = 40 };

static Token operand_at(const uint8_t *instruction)
{
    Token token;
    memcpy(&token, instruction + 1, sizeof token);
    return token;
}

static bool calls(Metadata *metadata, const uint8_t *instruction, const char *start)
{
    Token method = operand_at(instruction);
    return (*instruction == IL_CALL || *instruction == IL_CALL_VIRTUAL) && token_table(method) == TABLE_MEMBER_REF &&
           metadata_has(metadata, method) && text_after(metadata_string(metadata, method, MEMBER_REF_NAME), start) &&
           type_is(metadata, metadata_token(metadata, method, MEMBER_REF_PARENT), "System.Threading", "SemaphoreSlim");
}

static bool waits_on(Metadata *metadata, const uint8_t *code, size_t size, const uint8_t *load)
{
    for (size_t at = 0; at + STEP_BYTES <= size && !metadata->failed; at++) {
        size_t reach = min_u64(at, ARGUMENT_BYTES);
        if (calls(metadata, code + at, "Wait") && memmem(code + at - reach, reach, load, STEP_BYTES))
            return true;
    }
    return false;
}

static bool il_uses_guard(Metadata *metadata, const uint8_t *code, size_t size)
{
    for (size_t at = STEP_BYTES, tries = 0; at + STEP_BYTES <= size && tries < ARGUMENT_BYTES; at++) {
        const uint8_t *load = code + at - STEP_BYTES;
        if ((*load != IL_LOAD_FIELD && *load != IL_LOAD_STATIC) || !calls(metadata, code + at, "Release"))
            continue;
        if (waits_on(metadata, code, size, load))
            return true;
        tries++;
    }
    return false;
}

static bool method_uses_guard(Runtime *runtime, const SosMethod *method)
{
    IlBody body;
    AUTO_FREE void *bytes = NULL;
    Error *error = method_il(runtime, method, &body, &bytes);
    Metadata *metadata = error ? NULL : loader_metadata(runtime, loader_module(runtime, method->module));
    error_destroy(error);
    return metadata && il_uses_guard(metadata, body.code.at, (size_t)(body.code.end - body.code.at));
}

bool code_uses_guard(Runtime *runtime, Address pc)
{
    SosMethod method;
    return method_at(runtime, method_code_at(runtime, pc).descriptor, &method) && !method.is_dynamic &&
           method_uses_guard(runtime, &method);
}

bool state_machine_uses_guard(Runtime *runtime, const ManagedType *machine)
{
    Metadata *metadata = loader_metadata(runtime, loader_module(runtime, machine->data.module));
    RowList methods = metadata && token_table(machine->data.token) == TABLE_TYPE_DEF
                          ? metadata_list(metadata, machine->data.token, TYPE_DEF_METHODS)
                          : (RowList){0};
    for (Token method; metadata && (method = metadata_next(metadata, &methods));)
        if (text_equal(metadata_string(metadata, method, METHOD_NAME), "MoveNext"))
            return method_uses_guard(runtime, &(SosMethod){.module = machine->data.module, .token = method});
    return false;
}
