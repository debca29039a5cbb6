/* Traces the types and methods that the C# compiler makes back to the source that they come from. */
#pragma once

#include "symbols/ecma/metadata.h"

typedef struct {
    const char *text; /* not NUL-terminated */
    size_t length;
} NamePart;

/* A generated name may spell the dots of an explicit implementation as dashes. */
bool name_is(const char *name, NamePart wanted);

typedef enum { ORIGIN_NONE, ORIGIN_STATE_MACHINE, ORIGIN_LAMBDA, ORIGIN_LOCAL_FUNCTION } OriginKind;

/* The method in whose source a generated method has its code. */
typedef struct {
    OriginKind kind;
    Token type;
    Token method;   /* 0 if the metadata does not say which overload it is */
    NamePart name;  /* of that method */
    NamePart local; /* the local function's own name */
} Origin;

Origin method_origin(Metadata *metadata, Token method);

/* Whether it holds lambdas, or the variables that lambdas and local functions capture. */
bool type_is_closure(Metadata *metadata, Token type);

/* The name without the prefix that a `file` type gets. */
const char *type_source_name(const char *name);
