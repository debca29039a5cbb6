#include "symbols/ecma/generated.h"

#include <string.h>

#include "base/text.h"
#include "symbols/ecma/members.h"

enum { FILE_CHECKSUM_DIGITS = 64 };

/* A generated name is "<SOURCE>", a letter for its kind, and more. SOURCE may have brackets of its own. Returns the
 * text from the letter on, or "" for any other name. */
static const char *split_name(const char *name, NamePart *source)
{
    unsigned depth = 0;
    for (const char *at = name; *name == '<' && *at; at++) {
        depth += *at == '<';
        if (*at == '>' && --depth == 0) {
            *source = (NamePart){name + 1, (size_t)(at - name - 1)};
            return at + 1;
        }
    }
    return "";
}

const char *type_source_name(const char *name)
{
    const char *checksum = text_after(split_name(name, &(NamePart){0}), "F");
    if (!checksum || strspn(checksum, "0123456789ABCDEF") != FILE_CHECKSUM_DIGITS)
        return name;
    const char *rest = text_after(checksum + FILE_CHECKSUM_DIGITS, "__");
    return rest ? rest : name;
}

bool type_is_closure(Metadata *metadata, Token type)
{
    return token_table(type) == TABLE_TYPE_DEF && text_after(metadata_string(metadata, type, TYPE_NAME), "<>c");
}

bool name_is(const char *name, NamePart wanted)
{
    for (size_t i = 0; i < wanted.length; i++)
        if (name[i] != wanted.text[i] && !(name[i] == '.' && wanted.text[i] == '-'))
            return false;
    return name[wanted.length] == '\0';
}

static Token only_method_called(Metadata *metadata, Token type, NamePart name)
{
    Token found = 0;
    RowList methods = metadata_list(metadata, type, TYPE_DEF_METHODS);
    for (Token method; (method = metadata_next(metadata, &methods));) {
        if (!name_is(metadata_string(metadata, method, METHOD_NAME), name))
            continue;
        if (found)
            return 0;
        found = method;
    }
    return found;
}

/* Whether the attribute's argument, a type written as "Outer+Inner" with backslash escapes, ends in this name. */
static bool argument_is_nested_type(Metadata *metadata, Token attribute, const char *name)
{
    Cursor value = metadata_blob(metadata, attribute, ATTRIBUTE_VALUE);
    cursor_take(&value, ATTRIBUTE_PROLOG_BYTES);
    Cursor text = cursor_take(&value, cursor_compressed(&value));
    const char *expected = NULL;
    while (cursor_left(&text) > 0 && cursor_left(&text) <= MAX_METADATA_STRING) {
        char character = (char)cursor_byte(&text);
        if (character == ',') /* its assembly follows */
            break;
        if (character == '+') {
            expected = name;
            continue;
        }
        if (character == '\\')
            character = (char)cursor_byte(&text);
        expected = expected && character && *expected == character ? expected + 1 : NULL;
    }
    return expected && !*expected;
}

static Token method_that_starts(Metadata *metadata, Token type, const char *machine)
{
    static const char *const attributes[] = {"AsyncStateMachineAttribute", "IteratorStateMachineAttribute",
                                             "AsyncIteratorStateMachineAttribute"};
    RowList methods = metadata_list(metadata, type, TYPE_DEF_METHODS);
    for (Token method; (method = metadata_next(metadata, &methods));) {
        for (size_t i = 0; i < COUNT_OF(attributes); i++) {
            Token attribute = compiler_attribute(metadata, method, attributes[i]);
            if (attribute && argument_is_nested_type(metadata, attribute, machine))
                return method;
        }
    }
    return 0;
}

/* An attribute ties a method to its state machine. Where that was trimmed away, only the machine's name is left. */
static Origin state_machine_origin(Metadata *metadata, Token machine)
{
    const char *name = metadata_string(metadata, machine, TYPE_NAME);
    Origin origin = {.kind = ORIGIN_STATE_MACHINE};
    bool from_csharp = *split_name(name, &origin.name) == 'd' && origin.name.length > 0;
    if (!(from_csharp || text_after(name, "VB$StateMachine_")) || !(origin.type = type_outer(metadata, machine)))
        return (Origin){0};
    origin.method = method_that_starts(metadata, origin.type, name);
    if (!origin.method && from_csharp)
        origin.method = only_method_called(metadata, origin.type, origin.name);
    return origin.method || from_csharp ? origin : (Origin){0};
}

/* Lambdas are called <SOURCE>b__N, and local functions <SOURCE>g__NAME|N. */
Origin method_origin(Metadata *metadata, Token method)
{
    Origin origin = {.type = method_type(metadata, method)};
    const char *rest = split_name(metadata_string(metadata, method, METHOD_NAME), &origin.name);
    const char *local = text_after(rest, "g__");
    if (origin.name.length == 0 || !(local || text_after(rest, "b__")))
        return state_machine_origin(metadata, origin.type);

    origin.kind = local ? ORIGIN_LOCAL_FUNCTION : ORIGIN_LAMBDA;
    origin.local = (NamePart){local, local ? strcspn(local, "|") : 0};
    while (type_is_closure(metadata, origin.type))
        origin.type = type_outer(metadata, origin.type);
    if (!origin.type)
        return (Origin){0};
    origin.method = only_method_called(metadata, origin.type, origin.name);
    return origin;
}
