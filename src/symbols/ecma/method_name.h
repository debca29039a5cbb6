/* The name of a method as its source has it. docs/dotnet-symbols.md shows every form. */
#pragma once

#include "symbols/ecma/metadata.h"

/* A longer name is cut, and ends in "...". */
enum { MAX_METHOD_NAME = 16 * KIB };

/* `method` is a row of the method table. Returns NULL if its metadata is damaged. The caller frees the name. */
char *method_name(Metadata *metadata, Token method);
