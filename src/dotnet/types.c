#include "dotnet/types.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "dotnet/full_name.h"
#include "dotnet/loader.h"
#include "dotnet/type_name.h"
#include "symbols/ecma/signature.h"

enum { STRING_BASE_SIZE = 22, MAX_ANCESTORS = 256 };

/* In a method table: an array's element type, or a generic type's dictionaries, which follow their counts. */
enum { PARTS_OFFSET = 48, DICTIONARY_COUNT_BEFORE = 4, ARGUMENT_COUNT_BEFORE = 2 };

struct Types {
    Index places;
    VECTOR(ManagedType *) known; /* NULL: none is there */
};

typedef struct {
    uint16_t instance; /* with the inherited ones */
    uint16_t statics;
    uint16_t thread_statics;
    Address first;
    uint16_t unused[2];
} SosFieldCounts;

typedef struct {
    uint32_t element;
    uint32_t declared_element;
    Address type;
    Address type_module;
    uint32_t type_token;
    uint32_t token;
    Address owner;
    uint32_t offset;
    uint32_t is_thread_static;
    uint32_t unused;
    uint32_t is_static;
    Address next;
} SosField;

bool element_is_reference(Element element)
{
    return element == ELEMENT_STRING || element == ELEMENT_CLASS || element == ELEMENT_ARRAY ||
           element == ELEMENT_OBJECT || element == ELEMENT_VECTOR;
}

size_t element_size(Element element)
{
    static const uint8_t sizes[] = {[ELEMENT_BOOLEAN] = 1, 2, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
    return element == ELEMENT_VALUE_TYPE ? 0 : (size_t)element < COUNT_OF(sizes) ? sizes[element] : sizeof(Address);
}

static void drop_fields(ManagedType *type)
{
    VECTOR_EACH (field, &type->fields)
        free(field->name);
    free(type->fields.items);
    type->fields = (ManagedFields){0};
}

void types_destroy(struct Types *types)
{
    if (!types)
        return;
    VECTOR_EACH (type, &types->known) {
        if (!*type)
            continue;
        drop_fields(*type);
        free((*type)->name);
        free(*type);
    }
    free(types->known.items);
    index_deinit(&types->places);
    free(types);
}

ManagedType *type_at(Runtime *runtime, Address method_table)
{
    struct Types *types = runtime->types ? runtime->types : (runtime->types = NEW(struct Types));
    size_t place = index_find(&types->places, method_table);
    if (place != NOT_INDEXED)
        return types->known.items[place];
    SosType data;
    bool exists = method_table && method_table % sizeof(Address) == 0 &&
                  SOS_CALL(runtime, SOS_TYPE_DATA, VALUE(method_table), OUT(&data));
    if (runtime_has_failed(runtime))
        return NULL;
    index_intern(&types->places, method_table, types->known.count);
    ManagedType *type = exists ? NEW(ManagedType) : NULL;
    if (type) {
        *type = (ManagedType){method_table, .data = data};
        type->data.base_size = method_table == runtime->globals.string ? STRING_BASE_SIZE : data.base_size;
    }
    return *VECTOR_ADD(&types->known) = type;
}

ManagedType *type_if_known(const Runtime *runtime, Address method_table)
{
    size_t place = runtime->types ? index_find(&runtime->types->places, method_table) : NOT_INDEXED;
    return place == NOT_INDEXED ? NULL : runtime->types->known.items[place];
}

const char *type_name(Runtime *runtime, ManagedType *type)
{
    AUTO_FREE char *raw = type->name || type->data.is_free ? NULL : type_full_name(runtime, type);
    if (!type->name && !type->data.is_free && runtime_has_failed(runtime))
        return "<unknown type>";
    if (!type->name)
        type->name = type->data.is_free ? copy_text("Free")
                     : raw              ? readable_type_name(raw)
                                        : format_text("<type %lx>", type->address);
    return type->name;
}

ManagedType *type_of_items(Runtime *runtime, const ManagedType *array)
{
    return type_at(runtime, runtime_number(runtime, array->address + PARTS_OFFSET, sizeof(Address)));
}

/* Its own dictionary follows those of its ancestors, and begins with the arguments. */
ManagedType *type_argument(Runtime *runtime, const ManagedType *generic, uint32_t position)
{
    Address all = runtime_number(runtime, generic->address + PARTS_OFFSET, sizeof all);
    if (position >= runtime_number(runtime, all - ARGUMENT_COUNT_BEFORE, sizeof(uint16_t)))
        return NULL;
    uint64_t last = runtime_number(runtime, all - DICTIONARY_COUNT_BEFORE, sizeof(uint16_t)) - 1;
    Address own = runtime_number(runtime, all + last * sizeof all, sizeof own);
    return type_at(runtime, runtime_number(runtime, own + position * sizeof own, sizeof own));
}

static ManagedField field_from(Metadata *metadata, const ManagedType *owner, const SosField *data)
{
    bool is_known = metadata && metadata_has(metadata, data->token);
    return (ManagedField){is_known ? copy_text(metadata_string(metadata, data->token, FIELD_NAME)) : NULL,
                          data->token,
                          data->element,
                          data->type,
                          owner->address,
                          data->offset,
                          data->is_static,
                          data->is_thread_static,
                          is_known && metadata_number(metadata, data->token, FIELD_FLAGS) & FIELD_IS_IN_FILE};
}

/* Returns how many instance fields there are so far. */
static size_t add_own_fields(Runtime *runtime, const ManagedType *type, size_t inherited, ManagedFields *fields)
{
    SosFieldCounts counts;
    SosField data;
    if (!SOS_CALL(runtime, SOS_TYPE_FIELDS, VALUE(type->address), OUT(&counts)) || counts.instance < inherited)
        return inherited;
    Metadata *metadata = counts.first ? loader_metadata(runtime, loader_module(runtime, type->data.module)) : NULL;
    Address at = counts.first;
    for (size_t left = counts.instance - inherited + counts.statics;
         left > 0 && SOS_CALL(runtime, SOS_FIELD_DATA, VALUE(at), OUT(&data)); left--, at = data.next)
        *VECTOR_ADD(fields) = field_from(metadata, type, &data);
    return counts.instance;
}

const ManagedFields *type_fields(Runtime *runtime, ManagedType *type)
{
    if (type->has_fields)
        return &type->fields;
    const ManagedType *line[MAX_ANCESTORS];
    size_t count = 0, inherited = 0;
    for (const ManagedType *at = type; at && count < MAX_ANCESTORS; at = type_at(runtime, at->data.parent))
        line[count++] = at;
    while (count > 0)
        inherited = add_own_fields(runtime, line[--count], inherited, &type->fields);
    type->has_fields = !runtime_has_failed(runtime);
    if (!type->has_fields)
        drop_fields(type);
    return &type->fields;
}

const ManagedField *type_field(Runtime *runtime, ManagedType *type, const char *name)
{
    const ManagedFields *fields = type ? type_fields(runtime, type) : &(ManagedFields){0};
    for (size_t i = fields->count; i-- > 0;)
        if (fields->items[i].name && text_equal(fields->items[i].name, name))
            return &fields->items[i];
    return NULL;
}

/* A name that the compiler has made begins with "<", and that stays. */
static bool is_named(const char *full, const char *name)
{
    for (size_t depth = 0, i = 0; full[i]; i++) {
        depth += full[i] == '<' && (depth > 0 || (i > 0 && !strchr(".+<", full[i - 1])));
        if (depth == 0 && full[i] != *name++)
            return false;
        depth -= depth > 0 && full[i] == '>';
    }
    return !*name;
}

bool type_is_a(Runtime *runtime, ManagedType *type, const char *name)
{
    for (size_t depth = 0; type && depth < MAX_ANCESTORS; depth++, type = type_at(runtime, type->data.parent))
        if (is_named(type_name(runtime, type), name))
            return true;
    return false;
}

char *field_type_name(Runtime *runtime, const ManagedField *field)
{
    ManagedType *type = type_at(runtime, field->type), *owner = type_at(runtime, field->owner);
    if (type)
        return copy_text(type_name(runtime, type));
    Metadata *metadata = owner ? loader_metadata(runtime, loader_module(runtime, owner->data.module)) : NULL;
    char name[KIB];
    Writer writer = WRITER_OVER(name);
    if (metadata)
        write_field_type(&writer, metadata, field->token);
    return metadata && !metadata->failed ? copy_text(name) : NULL;
}
