#include "dotnet/notices.h"

enum {
    SOS_MODULE_OBJECT = 12,
    PROCESS_SET_ALL_CODE_NOTICES = 36,
    PROCESS_SET_CODE_NOTICES = 40,
    PROCESS_SET_OTHER_NOTICES = 42
};
enum { WISH_MODULES = 1, WISH_CODE = 1, TOLD_MODULE = 1, TOLD_CODE = 8 };

#define NOTICE_EXCEPTION_CODE 0xe0444143
#define MANAGED_EXCEPTION_CODE 0xe0434352

typedef struct {
    Address record;
    Address context;
    Address handler_frame; /* all ones while a handler is still being looked for */
} RuntimeException;

typedef struct {
    uint32_t code;
    uint32_t flags;
    Address unused[2];
    uint32_t count;
    Address words[3];
} ExceptionRecord;

static bool request_code(Runtime *runtime, const MethodKey *method)
{
    DacObject module = 0;
    bool is_done = SOS_CALL(runtime, SOS_MODULE_OBJECT, VALUE(method->module), OUT(&module)) &&
                   DAC_CALL(runtime->dac, runtime->process, PROCESS_SET_CODE_NOTICES, VALUE(1), VALUE(0), VALUE(module),
                            IN(&method->token), VALUE(0), VALUE(WISH_CODE)) >= 0;
    dac_release(runtime->dac, module);
    return is_done;
}

/* The DAC keeps its own copy of the table of methods, and writes it only when that changes. */
Error *notices_request(Runtime *runtime, const MethodKeys *methods, DacWriter *write, void *context)
{
    dac_allow_writing(runtime->dac, write, context);
    bool is_done = DAC_CALL(runtime->dac, runtime->process, PROCESS_SET_OTHER_NOTICES, VALUE(WISH_MODULES)) >= 0;
    DAC_CALL(runtime->dac, runtime->process, PROCESS_SET_ALL_CODE_NOTICES, VALUE(0), VALUE(0));
    VECTOR_EACH (method, methods)
        is_done &= request_code(runtime, method);
    dac_allow_writing(runtime->dac, NULL, NULL);
    return is_done ? NULL : runtime_error(runtime, "the .NET runtime cannot be asked to tell of new code");
}

Notice notice_in(const Target *target, Address thrown)
{
    RuntimeException exception = {0};
    ExceptionRecord record = {0};
    target_read(target, thrown, &exception, sizeof exception);
    target_read(target, exception.record, &record, sizeof record);
    if (record.code != NOTICE_EXCEPTION_CODE)
        return (Notice){.kind = record.code == MANAGED_EXCEPTION_CODE && exception.handler_frame == UINT64_MAX
                                    ? NOTICE_EXCEPTION
                                    : NOTICE_NONE};
    return (Notice){record.words[0] == TOLD_MODULE ? NOTICE_MODULE
                    : record.words[0] == TOLD_CODE ? NOTICE_CODE
                                                   : NOTICE_NONE,
                    record.words[1], record.words[2]};
}
