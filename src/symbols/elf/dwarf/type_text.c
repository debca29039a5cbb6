/* Writes types as C does: a part before the place where a variable's name would stand, and a part after it. */
#include "symbols/elf/dwarf/types.h"

#include <string.h>

#include "base/writer.h"

enum { MAX_TEXT_BYTES = 2048, MAX_NESTED_FUNCTIONS = 8 };

static bool is_indirect(const Type *type)
{
    return type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE;
}

static Type *unqualified(Type *type)
{
    while (type->kind == TYPE_QUALIFIED)
        type = type->target;
    return type;
}

static bool needs_parentheses(const Type *pointer)
{
    TypeKind kind = unqualified(pointer->target)->kind;
    return kind == TYPE_ARRAY || kind == TYPE_FUNCTION;
}

static void write_gap(Writer *writer)
{
    if (writer->length > 0 && !strchr(" *&(", writer->data[writer->length - 1]))
        writer_char(writer, ' ');
}

static bool has_keywords(const Type *type)
{
    return unit_is_c(type->entry.unit) || type->entry.unit->root.fields[FIELD_LANGUAGE].kind == VALUE_ABSENT;
}

static void write_name(Writer *writer, Type *type)
{
    const char *keyword = type->kind == TYPE_STRUCT  ? "struct"
                          : type->kind == TYPE_UNION ? "union"
                          : type->kind == TYPE_ENUM  ? "enum"
                                                     : NULL;
    if (keyword && (!type->word || has_keywords(type)))
        writer_format(writer, "%s ", keyword);
    if (!type->word)
        writer_text(writer, keyword ? "{...}" : "(unknown type)");
    else
        writer_text(writer, keyword || type->kind == TYPE_TYPEDEF ? type_qualified_name(type) : type->word);
}

static void write_before(Writer *writer, Type *type)
{
    if (is_indirect(type)) {
        write_before(writer, type->target);
        write_gap(writer);
        writer_format(writer, "%s%s", needs_parentheses(type) ? "(" : "", type->word);
    } else if (type->kind == TYPE_QUALIFIED && is_indirect(unqualified(type))) {
        write_before(writer, type->target);
        writer_format(writer, " %s", type->word);
    } else if (type->kind == TYPE_QUALIFIED || type->kind == TYPE_ARRAY || type->kind == TYPE_FUNCTION) {
        bool is_repeated = type->target->kind == TYPE_ARRAY && type->target->target->kind == TYPE_QUALIFIED;
        if (type->kind == TYPE_QUALIFIED && !is_repeated)
            writer_format(writer, "%s ", type->word);
        write_before(writer, type->target);
    } else {
        write_name(writer, type);
    }
}

static void write_type(Writer *writer, Type *type, unsigned depth);

static void write_parameters(Writer *writer, Type *function, unsigned depth)
{
    const MemberList *parameters = type_members(function);
    writer_char(writer, '(');
    for (size_t i = 0; i < parameters->count && depth < MAX_NESTED_FUNCTIONS && !writer->overflowed; i++) {
        writer_text(writer, i > 0 ? ", " : "");
        write_type(writer, parameters->items[i].type, depth + 1);
    }
    if (parameters->count == 0)
        writer_text(writer, function->is_variadic || !function->entry.unit ? "" : "void");
    else if (function->is_variadic || depth == MAX_NESTED_FUNCTIONS)
        writer_text(writer, ", ...");
    writer_char(writer, ')');
}

static void write_type(Writer *writer, Type *type, unsigned depth)
{
    write_before(writer, type);
    if (unqualified(type)->kind == TYPE_ARRAY || unqualified(type)->kind == TYPE_FUNCTION)
        write_gap(writer);
    for (; type->target && type->kind != TYPE_TYPEDEF; type = type->target) {
        if (is_indirect(type) && needs_parentheses(type))
            writer_char(writer, ')');
        else if (type->kind == TYPE_ARRAY && type->has_count)
            writer_format(writer, "[%lu]", type->count);
        else if (type->kind == TYPE_ARRAY)
            writer_text(writer, "[]");
        else if (type->kind == TYPE_FUNCTION)
            write_parameters(writer, type, depth);
    }
}

const char *type_text(Type *type)
{
    if (type->text)
        return type->text;
    char buffer[MAX_TEXT_BYTES];
    Writer writer = WRITER_OVER(buffer);
    write_type(&writer, type, 0);
    return type->text = format_text("%s%s", buffer, writer.overflowed ? "..." : "");
}
