#include "interop/marshalling.h"

#include "dotnet/types.h"
#include "interop/generated_import.h"
#include "symbols/ecma/members.h"

#define INTEROP_NAMESPACE "System.Runtime.InteropServices"

/* UnmanagedType, as MarshalAs names it. */
enum {
    NATIVE_DEFAULT,
    NATIVE_BOOL = 2,
    NATIVE_I1,
    NATIVE_U1,
    NATIVE_I2,
    NATIVE_U2,
    NATIVE_I4,
    NATIVE_U4,
    NATIVE_INLINE_STRING = 0x17,
    NATIVE_INLINE_ARRAY = 0x1e,
    NATIVE_STRUCT_POINTER = 0x2b,
    NATIVE_UNSPECIFIED = 0x50,
};
enum { METHOD_PRESERVES_SIGNATURE = 0x80 };
enum { IMPORT_CHARSET = 6, IMPORT_UNICODE = 4, TYPE_CHARSET = 0x30000, TYPE_UNICODE = 0x10000 };
enum { TYPE_LAYOUT = 0x18, TYPE_SEQUENTIAL = 8, TYPE_EXPLICIT = 0x10, MAX_DEPTH = 16, MAX_FIELDS = 4096 };

typedef struct {
    Runtime *runtime;
    LoadedModule *module; /* whose tokens are meant */
    bool is_raw;          /* marshalling is disabled, so all is passed as it is in memory */
    bool is_unicode;
    unsigned depth; /* in structs */
    unsigned *fields_left;
} Marshaller;

static Passed marshal(Marshaller marshaller, TypeOutline outline, unsigned native);

static Passed pointer(void)
{
    return passed_scalar(PASSED_INTEGER, sizeof(Address));
}

/* What its MarshalAs says. Reading an empty one gives NATIVE_DEFAULT. */
static Cursor marshal_as(Metadata *metadata, Token row)
{
    Token found = row ? metadata_find(metadata, TABLE_FIELD_MARSHAL, MARSHAL_PARENT, row, 0) : 0;
    return found ? metadata_blob(metadata, found, MARSHAL_TYPE) : (Cursor){0};
}

/* A bool or a char. */
static Passed marshal_small(Marshaller marshaller, Element element, unsigned native)
{
    uint64_t size = marshaller.is_raw                                                     ? (int)element_size(element)
                    : native == NATIVE_I1 || native == NATIVE_U1                          ? 1
                    : native == NATIVE_I2 || native == NATIVE_U2                          ? 2
                    : native == NATIVE_BOOL || native == NATIVE_I4 || native == NATIVE_U4 ? 4
                    : native != NATIVE_DEFAULT                                            ? 0
                    : element == ELEMENT_BOOLEAN                                          ? 4
                                                                                          : 1 + marshaller.is_unicode;
    return passed_scalar(size ? PASSED_INTEGER : PASSED_UNKNOWN, size);
}

/* `*count` is how many of the result the field holds. */
static Passed marshal_field(Marshaller marshaller, Token field, uint64_t *count)
{
    Metadata *metadata = marshaller.module->metadata;
    Declared declared = field_declared(metadata, field);
    Cursor as = marshal_as(metadata, field);
    unsigned native = cursor_byte(&as);
    bool is_inline = native == NATIVE_INLINE_STRING || native == NATIVE_INLINE_ARRAY;
    *count = is_inline ? cursor_compressed(&as) : 1;
    if (!is_inline)
        return marshal(marshaller, declared.outline, native);
    if (native == NATIVE_INLINE_STRING)
        return marshal_small(marshaller, ELEMENT_CHAR, NATIVE_DEFAULT);
    native = cursor_byte(&as);
    return marshal(marshaller, declared.item, native == NATIVE_UNSPECIFIED ? NATIVE_DEFAULT : native);
}

static Token next_instance_field(Metadata *metadata, RowList *fields)
{
    Token field = metadata_next(metadata, fields);
    while (field && metadata_number(metadata, field, FIELD_FLAGS) & FIELD_IS_STATIC)
        field = metadata_next(metadata, fields);
    return field;
}

static uint64_t inline_array_length(Metadata *metadata, Token type)
{
    Token attribute = compiler_attribute(metadata, type, "InlineArrayAttribute");
    if (!attribute)
        return 1;
    Cursor value = metadata_blob(metadata, attribute, ATTRIBUTE_VALUE);
    cursor_take(&value, ATTRIBUTE_PROLOG_BYTES);
    return cursor_unsigned(&value, sizeof(int32_t));
}

static Passed lay_out(Marshaller marshaller, Token type)
{
    Metadata *metadata = marshaller.module->metadata;
    uint32_t flags = metadata_number(metadata, type, TYPE_DEF_FLAGS), order = flags & TYPE_LAYOUT;
    Token layout = metadata_find(metadata, TABLE_CLASS_LAYOUT, CLASS_LAYOUT_TYPE, type, 0);
    uint64_t packing = layout ? metadata_number(metadata, layout, CLASS_LAYOUT_PACKING) : 0;
    uint64_t least = layout ? metadata_number(metadata, layout, CLASS_LAYOUT_SIZE) : 0, count;
    bool is_fixed_buffer = compiler_attribute(metadata, type, "UnsafeValueTypeAttribute");
    Passed record = {order == TYPE_SEQUENTIAL || order == TYPE_EXPLICIT ? PASSED_STRUCT : PASSED_UNKNOWN,
                     .alignment = 1};
    packing = is_power_of_two(packing) ? packing : UINT64_MAX;
    marshaller.is_unicode = (flags & TYPE_CHARSET) == TYPE_UNICODE;
    marshaller.depth++;
    RowList fields = metadata_list(metadata, type, TYPE_DEF_FIELDS);
    for (Token field; record.kind == PASSED_STRUCT && (field = next_instance_field(metadata, &fields));) {
        if (*marshaller.fields_left == 0)
            return (Passed){0};
        --*marshaller.fields_left;
        Passed member = marshal_field(marshaller, field, &count);
        Token place = metadata_find(metadata, TABLE_FIELD_LAYOUT, FIELD_LAYOUT_FIELD, field, 0);
        uint64_t offset = order == TYPE_EXPLICIT
                              ? metadata_number(metadata, place, FIELD_LAYOUT_OFFSET)
                              : align_up(record.size, min_u64(max_u64(member.alignment, 1), packing));
        count = is_fixed_buffer && member.size ? least / member.size : count * inline_array_length(metadata, type);
        passed_add(&record, member, offset, count);
    }
    record.alignment = min_u64(record.alignment, packing);
    record.size = least ? max_u64(record.size, least) : align_up(max_u64(record.size, 1), record.alignment);
    return metadata->failed ? (Passed){0} : record;
}

static bool derives_from(Metadata *metadata, Token type, const char *name)
{
    return type_is(metadata, metadata_token(metadata, type, TYPE_DEF_BASE), "System", name);
}

static Passed marshal_named(Marshaller marshaller, TypeOutline outline)
{
    Metadata *metadata = marshaller.module->metadata;
    if (type_is(metadata, outline.type, INTEROP_NAMESPACE, "HandleRef") ||
        type_is(metadata, outline.type, INTEROP_NAMESPACE, "ArrayWithOffset"))
        return pointer();
    if (outline.is_generic || marshaller.depth > MAX_DEPTH || type_is(metadata, outline.type, "System", "Decimal"))
        return (Passed){0};
    Token type = loader_definition(marshaller.runtime, &marshaller.module, outline.type);
    if (!type)
        return (Passed){0};
    metadata = marshaller.module->metadata;
    if (outline.element == ELEMENT_CLASS)
        return derives_from(metadata, type, "MulticastDelegate") ? pointer() : (Passed){0};
    if (!derives_from(metadata, type, "Enum"))
        return lay_out(marshaller, type);
    RowList fields = metadata_list(metadata, type, TYPE_DEF_FIELDS);
    marshaller.depth++;
    return marshal(marshaller, field_declared(metadata, next_instance_field(metadata, &fields)).outline,
                   NATIVE_DEFAULT);
}

static Passed marshal(Marshaller marshaller, TypeOutline outline, unsigned native)
{
    switch (outline.element) {
    case ELEMENT_VOID:
        return passed_scalar(PASSED_NOTHING, 0);
    case ELEMENT_BOOLEAN:
    case ELEMENT_CHAR:
        return marshal_small(marshaller, outline.element, native);
    case ELEMENT_I1 ... ELEMENT_U8:
        return passed_scalar(PASSED_INTEGER, element_size(outline.element));
    case ELEMENT_R4:
    case ELEMENT_R8:
        return passed_scalar(PASSED_FLOAT, element_size(outline.element));
    case ELEMENT_STRING:
    case ELEMENT_POINTER:
    case ELEMENT_BY_REFERENCE:
    case ELEMENT_NATIVE_INT:
    case ELEMENT_NATIVE_UINT:
    case ELEMENT_FUNCTION_POINTER:
        return pointer();
    case ELEMENT_ARRAY:
    case ELEMENT_VECTOR:
        return marshaller.depth ? (Passed){0} : pointer();
    case ELEMENT_CLASS: /* as a field, one that has a layout lies within its owner */
        return marshaller.depth ? marshal_named(marshaller, outline) : pointer();
    case ELEMENT_VALUE_TYPE:
        return native == NATIVE_STRUCT_POINTER ? pointer() : marshal_named(marshaller, outline);
    default:
        return (Passed){0};
    }
}

/* A SafeHandle is the usual way to pass a file descriptor, which is an int. */
static void narrow_if_handle(Marshaller marshaller, Token type, Passed *passed)
{
    for (unsigned depth = 0; type && depth < MAX_DEPTH; depth++) {
        Metadata *metadata = marshaller.module->metadata;
        if (type_is(metadata, type, "System", "Object") || type_is(metadata, type, "System", "MulticastDelegate"))
            return;
        if (type_is(metadata, type, INTEROP_NAMESPACE, "SafeHandle")) {
            passed->value_bytes = sizeof(int);
            return;
        }
        type = loader_definition(marshaller.runtime, &marshaller.module, type);
        type = type ? metadata_token(marshaller.module->metadata, type, TYPE_DEF_BASE) : 0;
    }
    passed->value_bytes = sizeof(int);
    passed->doubts_value_bytes = true;
}

/* `written` is the argument's type in the source, which says more than what it has become. */
static void narrow(Marshaller marshaller, TypeOutline written, Passed *passed)
{
    if (written.element == ELEMENT_BOOLEAN)
        passed->value_bytes = 1;
    else if (written.element == ELEMENT_CLASS && passed->size == sizeof(Address))
        narrow_if_handle(marshaller, written.type, passed);
}

/* Without PreserveSig the function returns an HRESULT, and stores the result through a further argument. */
static void move_result(Passing *passing)
{
    Operand result = passing->operands.items[0];
    passing->operands.items[0] = (Operand){passed_scalar(PASSED_INTEGER, sizeof(int32_t)), copy_text("an HRESULT")};
    AUTO_FREE char *text = result.text;
    if (result.passed.kind != PASSED_NOTHING)
        *VECTOR_ADD(&passing->operands) = (Operand){pointer(), format_text("out %s", text)};
}

Passing marshalled_passing(Runtime *runtime, LoadedModule *module, Token import, const DeclaredList *declared)
{
    Metadata *metadata = loader_metadata(runtime, module);
    Token method = metadata_token(metadata, import, IMPORT_METHOD);
    Marshaller marshaller = {
        runtime, module,
        .is_raw = compiler_attribute(metadata, token_of(TABLE_ASSEMBLY, 1), "DisableRuntimeMarshallingAttribute"),
        .is_unicode = (metadata_number(metadata, import, IMPORT_FLAGS) & IMPORT_CHARSET) == IMPORT_UNICODE,
        .fields_left = &(unsigned){MAX_FIELDS}};
    Passing passing = {0};
    if (find_attribute(metadata, method, INTEROP_NAMESPACE, "LCIDConversionAttribute"))
        return passing;
    CLEANUP(declared_list_deinit)
    DeclaredList source = method_declared(metadata, import_as_written(runtime, module, method));
    const DeclaredList *written = source.count == declared->count ? &source : declared;
    VECTOR_EACH (one, declared) {
        Cursor as = marshal_as(metadata, one->row);
        Passed passed = marshal(marshaller, one->outline, cursor_byte(&as));
        if (one > declared->items && !metadata->failed)
            narrow(marshaller, written->items[one - declared->items].outline, &passed);
        *VECTOR_ADD(&passing.operands) = (Operand){metadata->failed ? (Passed){0} : passed, copy_text(one->text)};
    }
    if (passing.operands.count > 0 &&
        !(metadata_number(metadata, method, METHOD_IMPL_FLAGS) & METHOD_PRESERVES_SIGNATURE))
        move_result(&passing);
    return passing;
}
