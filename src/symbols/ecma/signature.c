#include "symbols/ecma/signature.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "symbols/ecma/generated.h"
#include "symbols/ecma/members.h"

enum { CONVENTION_MASK = 0x0f, CONVENTION_MANAGED = 0, CONVENTION_VARARG = 5, CONVENTION_GENERIC = 0x10 };
enum { CONVENTION_FIELD = 6, CONVENTION_LOCALS };
enum { PARAMETER_IN = 1, PARAMETER_OUT = 2, MAX_RANK = 32 };

static const char *const primitives[] = {
    [0x01] = "void",  [0x02] = "bool",   [0x03] = "char",   [0x04] = "sbyte",  [0x05] = "byte",
    [0x06] = "short", [0x07] = "ushort", [0x08] = "int",    [0x09] = "uint",   [0x0a] = "long",
    [0x0b] = "ulong", [0x0c] = "float",  [0x0d] = "double", [0x0e] = "string", [0x16] = "TypedReference",
    [0x18] = "nint",  [0x19] = "nuint",  [0x1c] = "object",
};

typedef struct {
    Writer *out;
    Metadata *metadata;
    Cursor blob;
    Token type;   /* whose generic parameters are meant */
    Token method; /* 0 where a type is written for its own sake, and there is no blob */
    unsigned depth;
    bool is_qualified; /* types have their namespaces */
    bool is_foreign;   /* generic parameters are another's, and go by number */
} Signature;

/* The generic arguments that the parts of a nested type's name share out. */
typedef struct {
    uint32_t next;
    uint32_t count;
} Arguments;

static void write_type(Signature *signature);

static bool stopped(Signature *signature)
{
    signature->metadata->failed |= signature->blob.failed || signature->depth > MAX_TYPE_DEPTH;
    return signature->metadata->failed || signature->out->overflowed;
}

static uint8_t peek(const Signature *signature)
{
    Cursor ahead = signature->blob;
    return cursor_byte(&ahead);
}

static bool accept(Signature *signature, uint8_t element)
{
    return peek(signature) == element && cursor_byte(&signature->blob);
}

static Token read_type_token(Signature *signature)
{
    return metadata_decode(signature->metadata, CODED_TYPE, cursor_compressed(&signature->blob));
}

/* Takes back what was written from `start` on, where C# and the signature differ in order. The caller frees it. */
static char *take_back(Writer *out, size_t start)
{
    char *text = copy_text(out->data + start);
    out->data[out->length = start] = '\0';
    return text;
}

static void write_arguments(Signature *signature, Arguments *arguments, uint32_t count)
{
    for (uint32_t i = 0; i < count && !stopped(signature); i++, arguments->next++) {
        writer_text(signature->out, i ? ", " : "<");
        if (signature->method)
            write_type(signature);
        else
            writer_text(signature->out, generic_parameter_name(signature->metadata, signature->type, arguments->next));
    }
    writer_text(signature->out, count ? ">" : "");
}

/* An outer type takes as many arguments as its name says, as in List`1, and the innermost takes the rest. */
static void write_name(Signature *signature, Token type, Arguments *arguments, bool is_outer)
{
    Metadata *metadata = signature->metadata;
    metadata->failed |= token_table(type) != TABLE_TYPE_DEF && token_table(type) != TABLE_TYPE_REF;
    if (stopped(signature))
        return;
    Token outer = type_outer(metadata, type);
    const char *namespace =
        signature->method && !signature->is_qualified ? "" : metadata_string(metadata, type, TYPE_NAMESPACE);
    if (outer) {
        signature->depth++;
        write_name(signature, outer, arguments, true);
        signature->depth--;
    }
    writer_format(signature->out, "%s%s%s", outer ? "." : "", namespace, *namespace ? "." : "");

    const char *name = type_source_name(metadata_string(metadata, type, TYPE_NAME)), *mark = strrchr(name, '`');
    uint64_t arity = 0, left = arguments->count - arguments->next;
    const char *end = mark ? text_number(mark + 1, 10, &arity) : NULL;
    if (!end || *end || arity > left)
        arity = 0;
    writer_bytes(signature->out, name, arity ? (size_t)(mark - name) : strlen(name));
    write_arguments(signature, arguments, (uint32_t)(is_outer ? arity : left));
}

static void write_named(Signature *signature)
{
    write_name(signature, read_type_token(signature), &(Arguments){0}, false);
}

static void write_instance(Signature *signature)
{
    if (!accept(signature, ELEMENT_CLASS) && !accept(signature, ELEMENT_VALUE_TYPE))
        cursor_fail(&signature->blob);
    Token type = read_type_token(signature);
    write_name(signature, type, &(Arguments){.count = cursor_compressed(&signature->blob)}, false);
}

static void write_variable(Signature *signature, Token owner, const char *mark)
{
    uint32_t position = cursor_compressed(&signature->blob);
    if (signature->is_foreign)
        writer_format(signature->out, "%s%u", mark, position);
    else
        writer_text(signature->out, generic_parameter_name(signature->metadata, owner, position));
}

static void write_type_variable(Signature *signature)
{
    write_variable(signature, signature->type, "!");
}

static void write_method_variable(Signature *signature)
{
    write_variable(signature, signature->method, "!!");
}

static void write_pointer(Signature *signature)
{
    write_type(signature);
    writer_char(signature->out, '*');
}

/* An array's brackets come before those of its elements: int[][,] is a vector of matrices. */
static void add_brackets(Writer *out, const char *inside)
{
    size_t start = out->length;
    for (const char *open; start > 0 && out->data[start - 1] == ']' && (open = memrchr(out->data, '[', start));)
        start = (size_t)(open - out->data);
    AUTO_FREE char *inner = take_back(out, start);
    writer_format(out, "[%s]%s", inside, inner);
}

static void write_vector(Signature *signature)
{
    write_type(signature);
    add_brackets(signature->out, "");
}

static void skip_numbers(Cursor *blob)
{
    for (uint32_t left = cursor_compressed(blob); left > 0 && !blob->failed; left--)
        cursor_compressed(blob);
}

static void write_array(Signature *signature)
{
    write_type(signature);
    uint32_t rank = cursor_compressed(&signature->blob);
    skip_numbers(&signature->blob); /* sizes */
    skip_numbers(&signature->blob); /* lower bounds */
    if (rank == 0 || rank > MAX_RANK) {
        cursor_fail(&signature->blob);
        return;
    }
    char inside[MAX_RANK] = "*";
    memset(inside, ',', rank - 1);
    add_brackets(signature->out, inside);
}

/* Steps over modifiers, and returns the keyword that they give to a reference. */
static const char *read_modifiers(Signature *signature)
{
    static const struct {
        const char *namespace, *name, *keyword;
    } known[] = {
        {"System.Runtime.InteropServices", "InAttribute", "in"},
        {"System.Runtime.InteropServices", "OutAttribute", "out"},
        {"System.Runtime.CompilerServices", "RequiresLocationAttribute", "ref readonly"},
    };
    const char *keyword = "ref";
    while (accept(signature, ELEMENT_REQUIRED_MODIFIER) || accept(signature, ELEMENT_OPTIONAL_MODIFIER)) {
        Token modifier = read_type_token(signature);
        for (size_t i = 0; i < COUNT_OF(known); i++)
            if (type_is(signature->metadata, modifier, known[i].namespace, known[i].name))
                keyword = known[i].keyword;
    }
    return keyword;
}

/* Steps over the result of a method or function pointer, and returns it as text, which the caller frees. */
static char *read_result(Signature *signature)
{
    size_t start = signature->out->length;
    const char *keyword = read_modifiers(signature);
    if (accept(signature, ELEMENT_BY_REFERENCE))
        writer_text(signature->out, text_equal(keyword, "in") ? "ref readonly " : "ref ");
    write_type(signature);
    return take_back(signature->out, start);
}

static void write_function_pointer(Signature *signature)
{
    unsigned convention = cursor_byte(&signature->blob) & CONVENTION_MASK;
    bool managed = convention == CONVENTION_MANAGED || convention == CONVENTION_VARARG;
    uint32_t count = cursor_compressed(&signature->blob);
    AUTO_FREE char *result = read_result(signature);
    writer_text(signature->out, managed ? "delegate*<" : "delegate* unmanaged<");
    for (; count > 0 && !stopped(signature); count--) {
        write_type(signature);
        writer_text(signature->out, ", ");
    }
    writer_format(signature->out, "%s>", result);
}

static void write_type(Signature *signature)
{
    static void (*const writers[])(Signature *) = {
        [ELEMENT_POINTER] = write_pointer,
        [ELEMENT_BY_REFERENCE] = write_type,
        [ELEMENT_VALUE_TYPE] = write_named,
        [ELEMENT_CLASS] = write_named,
        [ELEMENT_TYPE_VARIABLE] = write_type_variable,
        [ELEMENT_ARRAY] = write_array,
        [ELEMENT_INSTANCE] = write_instance,
        [ELEMENT_FUNCTION_POINTER] = write_function_pointer,
        [ELEMENT_VECTOR] = write_vector,
        [ELEMENT_METHOD_VARIABLE] = write_method_variable,
    };
    const char *keyword = read_modifiers(signature);
    uint8_t element = cursor_byte(&signature->blob);
    if (stopped(signature))
        return;
    if (element == ELEMENT_BY_REFERENCE)
        writer_format(signature->out, "%s ", keyword);
    signature->depth++;
    if (element < COUNT_OF(primitives) && primitives[element])
        writer_text(signature->out, primitives[element]);
    else if (element < COUNT_OF(writers) && writers[element])
        writers[element](signature);
    else
        cursor_fail(&signature->blob);
    signature->depth--;
}

void write_type_definition(Writer *out, Metadata *metadata, Token type)
{
    Signature signature = {.out = out, .metadata = metadata, .type = type};
    write_name(&signature, type, &(Arguments){.count = generic_parameter_count(metadata, type)}, false);
}

void write_generic_parameters(Writer *out, Metadata *metadata, Token method, uint32_t first)
{
    Signature signature = {.out = out, .metadata = metadata, .type = method};
    uint32_t count = generic_parameter_count(metadata, method);
    write_arguments(&signature, &(Arguments){first, count}, count > first ? count - first : 0);
}

/* A parameter need not have a row. */
static Token find_parameter(Metadata *metadata, Token method, uint32_t position)
{
    RowList rows = metadata_list(metadata, method, METHOD_PARAMETERS);
    Token row = metadata_next(metadata, &rows);
    while (row && metadata_number(metadata, row, PARAMETER_POSITION) != position)
        row = metadata_next(metadata, &rows);
    return row;
}

static const char *reference_keyword(Metadata *metadata, Token parameter)
{
    if ((metadata_number(metadata, parameter, PARAMETER_FLAGS) & (PARAMETER_IN | PARAMETER_OUT)) == PARAMETER_OUT)
        return "out";
    if (compiler_attribute(metadata, parameter, "IsReadOnlyAttribute"))
        return "in";
    return compiler_attribute(metadata, parameter, "RequiresLocationAttribute") ? "ref readonly" : "ref";
}

static void write_parameter(Signature *signature, Token parameter)
{
    const char *keyword = read_modifiers(signature);
    if (accept(signature, ELEMENT_BY_REFERENCE))
        writer_format(signature->out, "%s ", parameter ? reference_keyword(signature->metadata, parameter) : keyword);
    write_type(signature);
    const char *name = parameter ? metadata_string(signature->metadata, parameter, PARAMETER_NAME) : "";
    writer_format(signature->out, "%s%s", *name ? " " : "", name);
}

/* Closures come after the parameters that the source has. */
static bool closure_is_next(Signature ahead)
{
    if (!accept(&ahead, ELEMENT_BY_REFERENCE))
        return false;
    accept(&ahead, ELEMENT_INSTANCE);
    return accept(&ahead, ELEMENT_VALUE_TYPE) && type_is_closure(ahead.metadata, read_type_token(&ahead));
}

void write_parameters(Writer *out, Metadata *metadata, Token method)
{
    Signature signature = {.out = out,
                           .metadata = metadata,
                           .blob = metadata_blob(metadata, method, METHOD_SIGNATURE),
                           .type = method_type(metadata, method),
                           .method = method};
    uint8_t convention = cursor_byte(&signature.blob);
    if (convention & CONVENTION_GENERIC)
        cursor_compressed(&signature.blob);
    uint32_t count = cursor_compressed(&signature.blob);
    free(read_result(&signature));
    writer_char(out, '(');
    for (uint32_t position = 1; position <= count && !stopped(&signature) && !closure_is_next(signature); position++) {
        writer_text(out, position > 1 ? ", " : "");
        write_parameter(&signature, find_parameter(metadata, method, position));
    }
    if ((convention & CONVENTION_MASK) == CONVENTION_VARARG)
        writer_text(out, count ? ", __arglist" : "__arglist");
    if (!stopped(&signature))
        writer_char(out, ')');
}

static Signature with_blob(const Signature *context, Token row, unsigned column)
{
    Signature signature = *context;
    signature.blob = metadata_blob(context->metadata, row, column);
    return signature;
}

static void write_type_list(Signature *signature, uint32_t count, const char *brackets)
{
    writer_char(signature->out, brackets[0]);
    for (uint32_t i = 0; i < count && !stopped(signature); i++) {
        writer_text(signature->out, i ? ", " : "");
        writer_text(signature->out, accept(signature, ELEMENT_SENTINEL) ? "..., "
                                    : accept(signature, ELEMENT_PINNED) ? "pinned "
                                                                        : "");
        write_type(signature);
    }
    writer_char(signature->out, brackets[1]);
}

static void write_type_token(const Signature *context, Token type)
{
    Signature signature = *context;
    if (token_table(type) == TABLE_TYPE_SPEC) {
        signature = with_blob(context, type, TYPE_SPEC_SIGNATURE);
        write_type(&signature);
    } else if (token_table(type) == TABLE_MODULE_REF) {
        writer_text(context->out, metadata_string(context->metadata, type, MODULE_REF_NAME));
    } else {
        write_name(&signature, token_table(type) == TABLE_METHOD ? method_type(context->metadata, type) : type,
                   &(Arguments){0}, false);
    }
    stopped(&signature);
}

/* "TYPE OWNER::NAME<ARGUMENTS>(PARAMETERS)". `owner` and `instance`, a MethodSpec, may be 0. */
static void write_member(const Signature *context, Signature own, Token owner, const char *name, Token instance)
{
    uint8_t convention = cursor_byte(&own.blob);
    bool is_field = (convention & CONVENTION_MASK) == CONVENTION_FIELD;
    if (convention & CONVENTION_GENERIC)
        cursor_compressed(&own.blob);
    uint32_t count = is_field ? 0 : cursor_compressed(&own.blob);
    own.is_foreign = owner != 0;
    if ((convention & CONVENTION_MASK) != CONVENTION_LOCALS)
        write_type(&own);
    if (owner) {
        writer_char(own.out, ' ');
        write_type_token(context, owner);
        writer_format(own.out, "::%s", name);
    }
    if (instance) {
        Signature arguments = with_blob(context, instance, METHOD_SPEC_ARGUMENTS);
        cursor_byte(&arguments.blob);
        write_type_list(&arguments, cursor_compressed(&arguments.blob), "<>");
    }
    if (!is_field)
        write_type_list(&own, count, "()");
    stopped(&own);
}

void write_token(Writer *out, Metadata *metadata, Token token, Token method)
{
    Signature context = {out, metadata, .type = method_type(metadata, method), .method = method, .is_qualified = true};
    Token instance = token_table(token) == TABLE_METHOD_SPEC ? token : 0;
    token = instance ? metadata_token(metadata, instance, METHOD_SPEC_METHOD) : token;
    switch (token_table(token)) {
    case TABLE_METHOD:
        write_member(&context, with_blob(&context, token, METHOD_SIGNATURE), method_type(metadata, token),
                     metadata_string(metadata, token, METHOD_NAME), instance);
        break;
    case TABLE_FIELD:
        write_member(&context, with_blob(&context, token, FIELD_SIGNATURE),
                     metadata_owner(metadata, TABLE_TYPE_DEF, TYPE_DEF_FIELDS, token),
                     metadata_string(metadata, token, FIELD_NAME), 0);
        break;
    case TABLE_MEMBER_REF:
        write_member(&context, with_blob(&context, token, MEMBER_REF_SIGNATURE),
                     metadata_token(metadata, token, MEMBER_REF_PARENT),
                     metadata_string(metadata, token, MEMBER_REF_NAME), instance);
        break;
    case TABLE_SIGNATURE:
        write_member(&context, with_blob(&context, token, SIGNATURE_BLOB), 0, NULL, 0);
        break;
    default:
        write_type_token(&context, token);
    }
}

void write_field_type(Writer *out, Metadata *metadata, Token field)
{
    Signature signature = {out,
                           metadata,
                           metadata_blob(metadata, field, FIELD_SIGNATURE),
                           metadata_owner(metadata, TABLE_TYPE_DEF, TYPE_DEF_FIELDS, field),
                           field,
                           .is_qualified = true};
    cursor_byte(&signature.blob);
    write_type(&signature);
}

static TypeOutline read_outline(Signature *signature)
{
    read_modifiers(signature);
    TypeOutline outline = {.is_generic = accept(signature, ELEMENT_INSTANCE)};
    outline.element = cursor_byte(&signature->blob);
    if (outline.element == ELEMENT_VALUE_TYPE || outline.element == ELEMENT_CLASS)
        outline.type = read_type_token(signature);
    return outline;
}

static Declared peek_declared(Signature ahead, Token row)
{
    Declared declared = {read_outline(&ahead), .row = row};
    if (declared.outline.element == ELEMENT_VECTOR)
        declared.item = read_outline(&ahead);
    return declared;
}

DeclaredList method_declared(Metadata *metadata, Token method)
{
    char text[MAX_METADATA_STRING];
    Writer out = WRITER_OVER(text);
    Signature signature = {&out, metadata, metadata_blob(metadata, method, METHOD_SIGNATURE),
                           .type = method_type(metadata, method), .method = method};
    DeclaredList list = {0};
    if (cursor_byte(&signature.blob) != CONVENTION_MANAGED)
        return list;
    uint32_t count = cursor_compressed(&signature.blob);
    for (uint32_t position = 0; position <= count && !stopped(&signature); position++) {
        Declared declared = peek_declared(signature, find_parameter(metadata, method, position));
        write_parameter(&signature, position ? declared.row : 0);
        declared.text = take_back(&out, 0);
        *VECTOR_ADD(&list) = declared;
    }
    if (stopped(&signature))
        declared_list_deinit(&list);
    return list;
}

void declared_list_deinit(DeclaredList *list)
{
    VECTOR_EACH (declared, list)
        free(declared->text);
    free(list->items);
    *list = (DeclaredList){0};
}

Declared field_declared(Metadata *metadata, Token field)
{
    Signature signature = {.metadata = metadata, .blob = metadata_blob(metadata, field, FIELD_SIGNATURE)};
    cursor_byte(&signature.blob);
    return peek_declared(signature, field);
}
