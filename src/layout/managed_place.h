/* A place in .NET code, by what stays the same from one run to the next. */
#pragma once

#include "base/compiler.h"

#define RUNTIME_FILE_NAME "libcoreclr.so"

enum { MVID_BYTES = 16 };

typedef struct {
    const char *name; /* a file name or a path; may be NULL */
    bool has_mvid;
    uint8_t mvid[MVID_BYTES]; /* in the order in which a GUID's hex digits are printed */
} ManagedModule;

#define NO_IL_OFFSET UINT32_MAX

/* Only a method that is in metadata has a module and a token. */
typedef struct {
    const char *function; /* may be NULL */
    ManagedModule module;
    uint32_t token;
    uint32_t il_offset;
} ManagedPlace;
