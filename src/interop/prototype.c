#include "interop/prototype.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/writer.h"
#include "symbols/elf/dwarf/index.h"
#include "symbols/elf/dwarf/types.h"

enum { MAX_DEPTH = 16, MAX_FIELDS = 4096 };

static Passed passed_as(Type *type, unsigned depth, unsigned *fields_left);

static bool has_child(EntryRef entry, unsigned tag)
{
    for (Children child = children_of(entry); children_next(&child);)
        if (child.tag == tag)
            return true;
    return false;
}

/* C++ passes by reference what has its own way of being copied, and DWARF need not say whether it has. */
static bool may_be_more_than_data(Type *record)
{
    return has_child(record->entry, DW_TAG_subprogram) || has_child(record->entry, DW_TAG_inheritance) ||
           record->is_declaration || (!unit_is_c(record->entry.unit) && type_members(record)->count == 0);
}

static Passed passed_as_record(Type *type, unsigned depth, unsigned *fields_left)
{
    Passed record = {may_be_more_than_data(type) || depth > MAX_DEPTH ? PASSED_UNKNOWN : PASSED_STRUCT, .alignment = 1};
    const MemberList *members = type_members(type);
    VECTOR_EACH (member, members) {
        if (record.kind == PASSED_UNKNOWN || *fields_left == 0)
            return (Passed){0};
        --*fields_left;
        if (member->bit_size)
            passed_add(&record, passed_scalar(PASSED_INTEGER, 1), member->offset,
                       (member->bit_offset + member->bit_size + 7) / 8);
        else if (member->kind == MEMBER_FIELD)
            passed_add(&record, passed_as(member->type, depth + 1, fields_left), member->offset, 1);
    }
    record.size = type->size;
    return record;
}

static Passed passed_as(Type *type, unsigned depth, unsigned *fields_left)
{
    Passed whole = {PASSED_STRUCT, .alignment = 1};
    type = type_stripped(type);
    switch (type->kind) {
    case TYPE_VOID:
        return passed_scalar(PASSED_NOTHING, 0);
    case TYPE_BOOL ... TYPE_ENUM:
    case TYPE_POINTER:
    case TYPE_REFERENCE:
        return type->size ? passed_scalar(PASSED_INTEGER, type->size) : (Passed){0};
    case TYPE_FLOAT:
        return passed_scalar(PASSED_FLOAT, type->size);
    case TYPE_COMPLEX:
    case TYPE_ARRAY:
        passed_add(&whole, passed_as(type->target, depth, fields_left), 0, type->kind == TYPE_ARRAY ? type->count : 2);
        return type->is_vector ? (Passed){0} : whole; /* a vector fills a register by itself */
    case TYPE_STRUCT:
    case TYPE_UNION:
        return passed_as_record(type, depth, fields_left);
    default:
        return (Passed){0};
    }
}

static bool is_c_or_cxx(const Unit *unit)
{
    uint64_t language = unit->root.fields[FIELD_LANGUAGE].number;
    return unit_is_c(unit) || language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* With -g1 every function looks as if it took and returned nothing. In C++ only its unit tells one that does. */
static bool has_types(EntryRef function)
{
    Unit *unit = entry_declaration(function).unit;
    return entry_with(function, DW_AT_prototyped).unit || entry_with(function, DW_AT_type).unit ||
           has_child(function, DW_TAG_formal_parameter) ||
           has_child((EntryRef){unit, unit->root_offset}, DW_TAG_base_type);
}

static void add_operand(Passing *passing, Type *type, const char *name)
{
    const char *text = type_text(type);
    bool is_plain = name && !strpbrk(text, "(["); /* or else the name would belong inside it */
    bool needs_gap = is_plain && *text && !strchr("*&", text[strlen(text) - 1]);
    *VECTOR_ADD(&passing->operands) =
        (Operand){passed_as(type, 0, &(unsigned){MAX_FIELDS}),
                  format_text("%s%s%s", text, needs_gap ? " " : "", is_plain ? name : "")};
}

static char *prototype_text(const Passing *passing, const char *name)
{
    char text[4 * KIB];
    Writer out = WRITER_OVER(text);
    writer_text(&out, passing->operands.items[0].text);
    writer_format(&out, "%s%s(", out.length && text[out.length - 1] == '*' ? "" : " ", name);
    for (size_t i = 1; i < passing->operands.count; i++)
        writer_format(&out, "%s%s", i > 1 ? ", " : "", passing->operands.items[i].text);
    writer_text(&out, passing->is_variadic ? ", ...)" : passing->operands.count > 1 ? ")" : "void)");
    return copy_text(text);
}

/* A linker may fold equal functions into one, whatever they take. An alias such as "__libc_open" is no such case. */
static bool is_own_name(const char *described, const char *name)
{
    size_t length = strlen(described), own = strlen(name);
    return text_equal(described, name) ||
           (length > own && text_after(described, "__") && described[length - own - 1] == '_' &&
            text_equal(described + length - own, name));
}

static EntryRef function_at(DwarfIndex *dwarf, Address address)
{
    Unit *unit;
    const Invocation *call = dwarf_index_call_at(dwarf, address, &unit);
    while (call && call_caller(call))
        call = call_caller(call);
    EntryRef function = call ? (EntryRef){.unit = unit, .offset = call->entry} : (EntryRef){0};
    return call && entry_start(function) == address ? function : (EntryRef){0};
}

Prototype prototype_read(Image *image, Address address, const char *name)
{
    if (!image_dwarf(image))
        return (Prototype){.doubt = "the library has no debugging information"};
    EntryRef function = function_at(image_dwarf(image), address), source = entry_declaration(function);
    if (!function.unit || !entry_symbol(function) || !has_types(function))
        return (Prototype){.doubt = "the debugging information has no prototype for it"};
    if (!is_c_or_cxx(source.unit) && !is_c_or_cxx(function.unit))
        return (Prototype){.doubt = "it is not written in C or C++"};
    CLEANUP(types_deinit) Types types = {0};
    Type *type = types_read(&types, function);
    if (type->kind != TYPE_FUNCTION)
        return (Prototype){.doubt = "its debugging information is damaged"};
    const MemberList *parameters = type_members(type);
    Prototype prototype = {.passing.is_variadic = type->is_variadic};
    add_operand(&prototype.passing, type->target, NULL);
    VECTOR_EACH (parameter, parameters)
        add_operand(&prototype.passing, parameter->type, parameter->name);
    prototype.text = prototype_text(&prototype.passing, entry_name(function) ? entry_name(function) : name);
    if (!is_own_name(entry_symbol(function), name) &&
        !is_own_name(entry_name(function) ? entry_name(function) : "", name))
        prototype.doubt = "its code is described as that of another function";
    else if (unit_is_c(source.unit) && !entry_with(function, DW_AT_prototyped).unit)
        prototype.doubt = "it is defined without a prototype";
    return prototype;
}

void prototype_deinit(Prototype *prototype)
{
    passing_deinit(&prototype->passing);
    free(prototype->text);
}
