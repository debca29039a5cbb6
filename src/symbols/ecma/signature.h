/* Writes types and parameter lists as C# spells them. Damage, and types nested deeper than MAX_TYPE_DEPTH, set the
 * metadata's `failed`. */
#pragma once

#include "base/memory.h"
#include "base/writer.h"
#include "symbols/ecma/element.h"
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

/* The outermost part of a type in a signature. */
typedef struct {
    Element element; /* of a generic type, whether it is a class or a struct */
    bool is_generic;
    Token type; /* of a class or struct */
} TypeOutline;

typedef struct {
    TypeOutline outline;
    TypeOutline item; /* of a vector */
    Token row;        /* of the field or parameter; a parameter need not have one */
    char *text;       /* "out int count"; NULL for a field */
} Declared;

typedef VECTOR(Declared) DeclaredList;

/* The result, and then the parameters. Empty for a method that is generic, or has `this` or `__arglist`. */
DeclaredList method_declared(Metadata *metadata, Token method);
void declared_list_deinit(DeclaredList *list);

Declared field_declared(Metadata *metadata, Token field);
