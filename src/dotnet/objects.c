#include "dotnet/objects.h"

#include "base/cursor.h"
#include "dotnet/loader.h"

typedef struct {
    Address type;
    uint32_t kind;
    uint64_t size;
    Address element_type;
    uint32_t element;
    uint32_t rank;
    uint64_t count;
    uint64_t stride;
    Address first;
    Address unused[4];
} SosObject;

enum { KIND_ARRAY = 3 };

Instance object_at(Runtime *runtime, Address address)
{
    ManagedType *type = address && address % sizeof address == 0
                            ? type_at(runtime, method_table_of(runtime_number(runtime, address, sizeof address)))
                            : NULL;
    return type ? (Instance){type, address, address + OBJECT_FIELDS_OFFSET} : (Instance){0};
}

static uint32_t length_of(Runtime *runtime, Instance object)
{
    return (uint32_t)runtime_number(runtime, object.object + ARRAY_LENGTH_OFFSET, sizeof(uint32_t));
}

uint64_t object_size(Runtime *runtime, Instance object)
{
    const SosType *data = object.object ? &object.type->data : &(SosType){0};
    return data->base_size + (data->component_size ? (uint64_t)data->component_size * length_of(runtime, object) : 0);
}

static Address place_of_field(Runtime *runtime, Instance owner, const ManagedField *field)
{
    return !field                                        ? 0
           : field->is_static || field->is_thread_static ? static_address(runtime, field)
           : owner.fields                                ? owner.fields + field->offset
                                                         : 0;
}

static Instance instance_at(Runtime *runtime, Address place, bool is_reference, ManagedType *type)
{
    return is_reference ? object_at(runtime, runtime_number(runtime, place, sizeof place))
           : type       ? (Instance){type, 0, place}
                        : (Instance){0};
}

Instance field_instance(Runtime *runtime, Instance owner, const char *name)
{
    const ManagedField *field = type_field(runtime, owner.type, name);
    Address place = place_of_field(runtime, owner, field);
    if (!place)
        return (Instance){0};
    bool is_boxed = field->is_static && field->element == ELEMENT_VALUE_TYPE;
    return instance_at(runtime, place, is_boxed || element_is_reference(field->element), type_at(runtime, field->type));
}

int64_t field_number(Runtime *runtime, Instance owner, const char *name)
{
    const ManagedField *field = type_field(runtime, owner.type, name);
    Address place = place_of_field(runtime, owner, field);
    if (!place)
        return 0;
    size_t size = element_size(field->element);
    uint64_t number = runtime_number(runtime, place, size);
    bool is_signed = field->element == ELEMENT_I1 || field->element == ELEMENT_I2 || field->element == ELEMENT_I4;
    return is_signed ? sign_extend(number, 8 * (unsigned)size) : (int64_t)number;
}

Instance class_named(Runtime *runtime, const char *name)
{
    return (Instance){.type = type_at(runtime, loader_find_type(runtime, 0, name))};
}

char *string_text(Runtime *runtime, Instance string, size_t most)
{
    if (!string.object || string.type->address != runtime->globals.string)
        return NULL;
    size_t count = min_u64(length_of(runtime, string), most);
    AUTO_FREE uint16_t *units = allocate(count, sizeof *units);
    return utf16_to_text(
        units, runtime_read(runtime, string.object + STRING_TEXT_OFFSET, units, count * sizeof *units) / sizeof *units);
}

ArrayLayout array_layout(Runtime *runtime, Instance array)
{
    SosObject data;
    if (!array.object || !array.type->data.component_size ||
        !SOS_CALL(runtime, SOS_OBJECT_DATA, VALUE(array.object), OUT(&data)) || data.kind != KIND_ARRAY)
        return (ArrayLayout){0};
    return (ArrayLayout){data.count,  data.rank,    data.first,
                         data.stride, data.element, type_at(runtime, data.element_type)};
}

Instance array_item(Runtime *runtime, const ArrayLayout *array, uint64_t index)
{
    return index < array->count ? instance_at(runtime, array->first + index * array->stride,
                                              element_is_reference(array->element), array->element_type)
                                : (Instance){0};
}
