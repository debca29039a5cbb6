#include "symbols/elf/dwarf/types.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/progress.h"
#include "base/text.h"

enum { MAX_DEPTH = 64, MAX_DIMENSIONS = 16, MAX_BIT_FIELD = 128 };

void types_deinit(Types *types)
{
    VECTOR_EACH (type, &types->all) {
        free((*type)->members.items);
        free((*type)->qualified_name);
        free((*type)->text);
        free(*type);
    }
    free(types->all.items);
    index_deinit(&types->by_entry);
    names_deinit(&types->names);
}

static Type *keep(Types *types, Type model)
{
    Type *type = *VECTOR_ADD(&types->all) = NEW(Type);
    model.depth = model.target ? model.target->depth + 1 : 0;
    *type = model.depth > MAX_DEPTH ? (Type){0} : model;
    type->store = types;
    return type;
}

static Type *known(const Types *types, uint64_t key)
{
    size_t place = index_find(&types->by_entry, key);
    return place == NOT_INDEXED ? NULL : types->all.items[place];
}

static Type *keep_as(Types *types, uint64_t key, Type model)
{
    index_intern(&types->by_entry, key, types->all.count);
    return keep(types, model);
}

Type *types_basic(Types *types, TypeKind kind, const char *word, uint64_t size, bool is_signed)
{
    uint64_t key = hash_text(kind, word);
    Type *type = known(types, key);
    return type ? type : keep_as(types, key, (Type){kind, word, .size = size, .is_signed = is_signed});
}

Type *type_pointer_to(Type *target)
{
    if (!target->pointer)
        target->pointer = keep(target->store, (Type){TYPE_POINTER, "*", target, .size = sizeof(Address)});
    return target->pointer;
}

Type *type_array_of(Type *element, uint64_t count)
{
    uint64_t key = hash_word(hash_word(0, (uintptr_t)element), count);
    Type *type = known(element->store, key);
    return type
               ? type
               : keep_as(element->store, key, (Type){TYPE_ARRAY, .target = element, .count = count, .has_count = true});
}

static Type *read_type(Types *types, EntryRef entry, unsigned depth);

static Type *read_target(Types *types, EntryRef entry, unsigned depth)
{
    entry = entry_with(entry, DW_AT_type);
    return entry.unit ? read_type(types, entry_target(entry, DW_AT_type), depth + 1)
                      : types_basic(types, TYPE_VOID, "void", 0, false);
}

static bool is_float(const char *word, uint64_t size)
{
    return size == sizeof(float) || size == sizeof(double) ||
           (size == sizeof(long double) && word && strstr(word, "long double"));
}

static void read_base(Types *types, Type *type)
{
    uint64_t encoding = entry_number(type->entry, DW_AT_encoding);
    bool is_character = encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char;
    type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    type->kind = TYPE_OPAQUE;
    if (encoding == DW_ATE_float && is_float(type->word, type->size)) {
        type->kind = TYPE_FLOAT;
    } else if (encoding == DW_ATE_complex_float && (type->size == 8 || type->size == 16)) {
        type->kind = TYPE_COMPLEX;
        type->target = types_basic(types, TYPE_FLOAT, type->size == 8 ? "float" : "double", type->size / 2, true);
    } else if (is_power_of_two(type->size) && type->size <= sizeof(__int128)) {
        if (encoding == DW_ATE_boolean)
            type->kind = TYPE_BOOL;
        else if (is_character || type->is_signed || encoding == DW_ATE_unsigned || encoding == DW_ATE_UTF)
            type->kind = is_character && type->size == 1 ? TYPE_CHARACTER : TYPE_INTEGER;
    }
}

static void read_enum(Types *types, Type *type, unsigned depth)
{
    bool has_size = type->size > 0 && type->size <= sizeof(uint64_t);
    type->kind = has_size || type->is_declaration ? TYPE_ENUM : TYPE_OPAQUE;
    type->size = has_size || !type->is_declaration ? type->size : 0;
    if (entry_has(type->entry, DW_AT_type)) {
        type->is_signed = type_stripped(read_target(types, type->entry, depth))->is_signed;
        return;
    }
    for (Children child = children_of(type->entry); children_next(&child);)
        type->is_signed |= (int64_t)entry_number(child.entry, DW_AT_const_value) < 0;
}

static Type array_over(Type *element, EntryRef subrange)
{
    Value count = entry_value(subrange, DW_AT_count), last = entry_value(subrange, DW_AT_upper_bound);
    return (Type){TYPE_ARRAY, .target = element, .count = count.kind == VALUE_NUMBER ? count.number : last.number + 1,
                  .has_count = count.kind == VALUE_NUMBER || last.kind == VALUE_NUMBER, .entry = subrange};
}

static Type read_array(Types *types, EntryRef entry, unsigned depth)
{
    EntryRef subranges[MAX_DIMENSIONS] = {0};
    size_t count = 0;
    for (Children child = children_of(entry); children_next(&child);) {
        if (count == MAX_DIMENSIONS)
            return (Type){0};
        if (child.tag == DW_TAG_subrange_type)
            subranges[count++] = child.entry;
    }
    Type *element = read_target(types, entry, depth);
    while (count > 1)
        element = keep(types, array_over(element, subranges[--count]));
    Type array = array_over(element, subranges[0]);
    array.is_vector = entry_has(entry, DW_AT_GNU_vector);
    return array;
}

static Type describe(Types *types, EntryRef entry, unsigned depth)
{
    static const struct {
        unsigned tag;
        TypeKind kind;
        const char *word;
    } derived[] = {
        {DW_TAG_pointer_type, TYPE_POINTER, "*"},
        {DW_TAG_reference_type, TYPE_REFERENCE, "&"},
        {DW_TAG_rvalue_reference_type, TYPE_REFERENCE, "&&"},
        {DW_TAG_const_type, TYPE_QUALIFIED, "const"},
        {DW_TAG_volatile_type, TYPE_QUALIFIED, "volatile"},
        {DW_TAG_restrict_type, TYPE_QUALIFIED, "restrict"},
        {DW_TAG_atomic_type, TYPE_QUALIFIED, "_Atomic"},
        {DW_TAG_typedef, TYPE_TYPEDEF, NULL},
        {DW_TAG_subroutine_type, TYPE_FUNCTION, NULL},
        {DW_TAG_subprogram, TYPE_FUNCTION, NULL},
    };
    unsigned tag = entry_tag(entry);
    Type type = {.word = entry_name(entry), .size = entry_number(entry, DW_AT_byte_size), .entry = entry};
    for (size_t i = 0; i < COUNT_OF(derived); i++)
        if (derived[i].tag == tag)
            return (Type){derived[i].kind, derived[i].word ? derived[i].word : type.word,
                          read_target(types, entry, depth), .size = sizeof(Address), .entry = entry};
    type.is_declaration = entry_has(entry, DW_AT_declaration);
    if (tag == DW_TAG_array_type)
        return read_array(types, entry, depth);
    if (tag == DW_TAG_base_type)
        read_base(types, &type);
    else if (tag == DW_TAG_enumeration_type)
        read_enum(types, &type, depth);
    else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type)
        type.kind = tag == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT;
    else if (tag == DW_TAG_unspecified_type && type.word && strstr(type.word, "nullptr"))
        return (Type){TYPE_OPAQUE, type.word, .size = sizeof(Address)};
    else if (tag == DW_TAG_ptr_to_member_type) /* to a function, it comes with an adjustment of `this` */
        return (Type){TYPE_OPAQUE, "(pointer to member)",
                      .size = sizeof(Address) << (read_target(types, entry, depth)->kind == TYPE_FUNCTION)};
    return type;
}

static Type *read_type(Types *types, EntryRef entry, unsigned depth)
{
    if (entry_has(entry, DW_AT_signature))
        entry = entry_target(entry, DW_AT_signature);
    if (!entry_tag(entry) || depth > MAX_DEPTH)
        return types_basic(types, TYPE_UNKNOWN, NULL, 0, false);
    Type *type = known(types, entry_key(entry));
    return type ? type : keep_as(types, entry_key(entry), describe(types, entry, depth));
}

Type *types_read(Types *types, EntryRef entry)
{
    return read_type(types, entry, 0);
}

Type *types_of(Types *types, EntryRef entry)
{
    return read_target(types, entry, 0);
}

Type *type_stripped(Type *type)
{
    while (type->kind == TYPE_TYPEDEF || type->kind == TYPE_QUALIFIED)
        type = type->target;
    return type;
}

Type *type_resolved(Type *type)
{
    type = type_stripped(type);
    Types *types = type->store;
    if (!type->is_declaration || !type->word || !types->find_definition)
        return type;
    Type *found = type->definition ? type->definition : types->find_definition(types->context, type);
    found = found && found->kind == type->kind ? found : type;
    type->definition = progress_is_cancelled() ? NULL : found;
    return found;
}

bool type_size(Type *type, uint64_t *size)
{
    type = type_resolved(type);
    if (type->kind == TYPE_ARRAY)
        return type_size(type->target, size) && type->has_count && !__builtin_mul_overflow(*size, type->count, size);
    *size = type->size;
    return type->kind != TYPE_UNKNOWN && type->kind != TYPE_VOID && type->kind != TYPE_FUNCTION &&
           (!type->is_declaration || type->size > 0);
}

/* DWARF 2 and 3 count the bits of a field from the top of its storage. */
static void place_bits(Member *member)
{
    EntryRef entry = member->entry;
    uint64_t size = entry_number(entry, DW_AT_bit_size), first = entry_number(entry, DW_AT_data_bit_offset);
    if (entry_has(entry, DW_AT_bit_offset)) {
        uint64_t storage = entry_number(entry, DW_AT_byte_size);
        storage = storage ? storage : type_stripped(member->type)->size;
        first = 8 * storage - entry_number(entry, DW_AT_bit_offset) - size;
    }
    member->offset += first / 8;
    member->bit_offset = first % 8;
    member->bit_size = (unsigned)min_u64(size, MAX_BIT_FIELD);
}

static void place_member(Member *member)
{
    Value place = entry_value(member->entry, DW_AT_data_member_location);
    member->offset = place.number;
    if (place.kind != VALUE_NUMBER && place.kind != VALUE_ABSENT) {
        Cursor code = value_block(place);
        bool adds = cursor_byte(&code) == DW_OP_plus_uconst;
        member->offset = cursor_uleb128(&code);
        member->is_computed = !adds || code.failed || cursor_left(&code) > 0;
    }
    place_bits(member);
}

static void read_member(Type *type, const Children *child)
{
    Member member = {.name = entry_name(child->entry), .entry = child->entry};
    type->is_variadic |= child->tag == DW_TAG_unspecified_parameters;
    if (child->tag == DW_TAG_enumerator && type->kind == TYPE_ENUM) {
        member.kind = MEMBER_ENUMERATOR;
        member.offset = entry_number(child->entry, DW_AT_const_value);
    } else if (child->tag == DW_TAG_formal_parameter && type->kind == TYPE_FUNCTION) {
        member.kind = MEMBER_PARAMETER;
    } else if (!type_is_record(type) ||
               (child->tag != DW_TAG_member && child->tag != DW_TAG_variable && child->tag != DW_TAG_inheritance)) {
        return;
    } else if (child->tag == DW_TAG_variable || entry_has(child->entry, DW_AT_declaration)) {
        member.kind = MEMBER_STATIC;
    } else {
        member.kind = child->tag == DW_TAG_member ? MEMBER_FIELD : MEMBER_BASE;
    }
    member.type = member.kind == MEMBER_ENUMERATOR ? type : types_of(type->store, child->entry);
    if (member.kind == MEMBER_FIELD || member.kind == MEMBER_BASE)
        place_member(&member);
    *VECTOR_ADD(&type->members) = member;
}

const MemberList *type_members(Type *type)
{
    if (type->has_members)
        return &type->members;
    type->has_members = true;
    EntryRef abstract = entry_target(type->entry, DW_AT_abstract_origin); /* a copy may have lost or moved parameters */
    for (Children child = children_of(abstract.unit ? abstract : type->entry); children_next(&child);) {
        read_member(type, &child);
        if (child.tag == DW_TAG_GNU_formal_parameter_pack)
            for (Children packed = children_of(child.entry); children_next(&packed);)
                read_member(type, &packed);
    }
    return &type->members;
}

Type *type_first_argument(Type *type)
{
    for (Children child = children_of(type->entry); children_next(&child);)
        if (child.tag == DW_TAG_template_type_parameter)
            return types_of(type->store, child.entry);
    return NULL;
}

const char *type_qualified_name(Type *type)
{
    if (!type->qualified_name && type->word && type->entry.unit)
        type->qualified_name = names_qualified(&type->store->names, type->entry);
    return type->qualified_name ? type->qualified_name : "";
}
