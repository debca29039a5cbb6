#include "symbols/ecma/members.h"

#include "base/text.h"

Token method_type(Metadata *metadata, Token method)
{
    return metadata_owner(metadata, TABLE_TYPE_DEF, TYPE_DEF_METHODS, method);
}

Token type_outer(Metadata *metadata, Token type)
{
    if (token_table(type) == TABLE_TYPE_REF) {
        Token scope = metadata_token(metadata, type, TYPE_REF_SCOPE);
        return token_table(scope) == TABLE_TYPE_REF ? scope : 0;
    }
    Token nesting = metadata_find(metadata, TABLE_NESTED_CLASS, NESTED_CLASS_INNER, type, 0);
    return nesting ? metadata_token(metadata, nesting, NESTED_CLASS_OUTER) : 0;
}

bool type_is(Metadata *metadata, Token type, const char *namespace, const char *name)
{
    return (token_table(type) == TABLE_TYPE_DEF || token_table(type) == TABLE_TYPE_REF) &&
           text_equal(metadata_string(metadata, type, TYPE_NAME), name) &&
           text_equal(metadata_string(metadata, type, TYPE_NAMESPACE), namespace);
}

static Token next_generic_parameter(Metadata *metadata, Token owner, Token previous)
{
    return metadata_find(metadata, TABLE_GENERIC_PARAMETER, GENERIC_PARAMETER_OWNER, owner, previous);
}

uint32_t generic_parameter_count(Metadata *metadata, Token owner)
{
    uint32_t count = 0;
    for (Token row = 0; (row = next_generic_parameter(metadata, owner, row));)
        count++;
    return count;
}

const char *generic_parameter_name(Metadata *metadata, Token owner, uint32_t position)
{
    Token row = next_generic_parameter(metadata, owner, 0);
    while (row && metadata_number(metadata, row, GENERIC_PARAMETER_POSITION) != position)
        row = next_generic_parameter(metadata, owner, row);
    static const char *const nameless[] = {"T1", "T2", "T3", "T4", "T5", "T6", "T7", "Tn"};
    const char *name = metadata_string(metadata, row, GENERIC_PARAMETER_NAME);
    return *name ? name : nameless[min_u64(position, COUNT_OF(nameless) - 1)];
}

static Token attribute_type(Metadata *metadata, Token attribute)
{
    Token constructor = metadata_token(metadata, attribute, ATTRIBUTE_CONSTRUCTOR);
    return token_table(constructor) == TABLE_MEMBER_REF ? metadata_token(metadata, constructor, MEMBER_REF_PARENT)
                                                        : method_type(metadata, constructor);
}

Token find_attribute(Metadata *metadata, Token parent, const char *namespace, const char *name)
{
    Token row = 0;
    while ((row = metadata_find(metadata, TABLE_ATTRIBUTE, ATTRIBUTE_PARENT, parent, row)))
        if (type_is(metadata, attribute_type(metadata, row), namespace, name))
            break;
    return row;
}

Token compiler_attribute(Metadata *metadata, Token parent, const char *name)
{
    return find_attribute(metadata, parent, "System.Runtime.CompilerServices", name);
}
