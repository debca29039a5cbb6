/* How types, methods and attributes belong together in an assembly's metadata. */
#pragma once

#include "symbols/ecma/metadata.h"

Token method_type(Metadata *metadata, Token method);

/* The type that a TypeDef or TypeRef is nested in. */
Token type_outer(Metadata *metadata, Token type);

/* Whether `type` is a TypeDef or TypeRef of this name. */
bool type_is(Metadata *metadata, Token type, const char *namespace, const char *name);

/* `owner` is a TypeDef or a method. A nested type repeats the parameters of the types around it. */
uint32_t generic_parameter_count(Metadata *metadata, Token owner);

/* "T1" and so on where a trimmer has dropped the names, as in the framework. */
const char *generic_parameter_name(Metadata *metadata, Token owner, uint32_t position);

Token find_attribute(Metadata *metadata, Token parent, const char *namespace, const char *name);

/* The attribute of `parent` whose type is System.Runtime.CompilerServices.`name`. */
Token compiler_attribute(Metadata *metadata, Token parent, const char *name);
