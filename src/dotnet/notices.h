/* What the runtime tells a native debugger that has asked for it. It does so by throwing a C++ exception, and only
 * while it sees that it is traced. */
#pragma once

#include "dotnet/loader.h"

typedef struct {
    Address module;
    Token token;
} MethodKey;

typedef VECTOR(MethodKey) MethodKeys;

/* Asks to be told of each new module, and each time that one of the methods gets code. That is put into the runtime's
 * variables through `write`, and holds until those bytes are restored. */
Error *notices_request(Runtime *runtime, const MethodKeys *methods, DacWriter *write, void *context);

/* The last is no notice: it is how .NET 8 begins to throw a managed exception. */
typedef enum { NOTICE_NONE, NOTICE_MODULE, NOTICE_CODE, NOTICE_EXCEPTION } NoticeKind;

typedef struct {
    NoticeKind kind;
    Address about; /* the module, or the method's descriptor */
    Address code;
} Notice;

/* `thrown` is a C++ exception of the runtime's. */
Notice notice_in(const Target *target, Address thrown);
