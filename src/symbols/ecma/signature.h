/* Writes types and parameter lists as C# spells them. Damage, and types nested deeper than MAX_TYPE_DEPTH, set the
 * metadata's `failed`. */
#pragma once

#include "base/writer.h"
#include "symbols/ecma/metadata.h"

enum { MAX_TYPE_DEPTH = 64 };

/* A TypeDef in full: `Shop.Cart<T>.Line<U>`. */
void write_type_definition(Writer *out, Metadata *metadata, Token type);

/* A method's generic parameters from position `first` on: `<T, U>`, or nothing. */
void write_generic_parameters(Writer *out, Metadata *metadata, Token method, uint32_t first);

/* `(List<T> items, out int count)`. Types go without their namespaces. The closures that the compiler passes to a
 * local function are left out. */
void write_parameters(Writer *out, Metadata *metadata, Token method);

/* The type, field, method or signature that a token in the IL of `method` stands for, with namespaces:
 * `void System.Collections.Generic.List<string>::Add(!0)`. */
void write_token(Writer *out, Metadata *metadata, Token token, Token method);

/* As it is declared, with namespaces. */
void write_field_type(Writer *out, Metadata *metadata, Token field);
