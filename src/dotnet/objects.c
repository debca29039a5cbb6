#include "dotnet/objects.h"

#include "base/cursor.h"
#include "base/writer.h"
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
    Address lengths;
    Address lower_bounds;
    Address unused[2];
} SosObject;

enum { KIND_ARRAY = 3, VECTOR_ITEMS_OFFSET = 16, MAX_NESTED_VALUES = 32 };

Instance object_at(Runtime *runtime, Address address)
{
    ManagedType *type = address && address % sizeof address == 0
                            ? type_at(runtime, method_table_of(runtime_number(runtime, address, sizeof address)))
                            : NULL;
    return type ? (Instance){type, address, address + OBJECT_FIELDS_OFFSET} : (Instance){0};
}

uint32_t object_length(Runtime *runtime, Instance object)
{
    return (uint32_t)runtime_number(runtime, object.object + ARRAY_LENGTH_OFFSET, sizeof(uint32_t));
}

uint64_t object_size(Runtime *runtime, Instance object)
{
    const SosType *data = object.object ? &object.type->data : &(SosType){0};
    return data->base_size +
           (data->component_size ? (uint64_t)data->component_size * object_length(runtime, object) : 0);
}

Place field_place(Runtime *runtime, Instance owner, const ManagedField *field, Address thread)
{
    if (!field)
        return (Place){0};
    Address address = field->is_thread_static ? thread_static_address(runtime, field, thread)
                      : field->is_static      ? static_address(runtime, field)
                      : owner.fields          ? owner.fields + field->offset
                                              : 0;
    if (address && (field->is_static || field->is_thread_static) && field->element == ELEMENT_VALUE_TYPE) {
        Instance box = object_at(runtime, runtime_number(runtime, address, sizeof address));
        return (Place){box.fields, field->element, .type = box.type};
    }
    return (Place){address, field->element, .type = type_at(runtime, field->type)};
}

uint64_t place_bits(Runtime *runtime, Place place)
{
    size_t size = element_size(place.element);
    if (place.is_in_register)
        return size < sizeof place.bits ? place.bits & ((1UL << 8 * size) - 1) : place.bits;
    return place.address ? runtime_number(runtime, place.address, size) : 0;
}

Instance place_instance(Runtime *runtime, Place place)
{
    if ((place.address || place.is_in_register) && element_is_reference(place.element))
        return object_at(runtime, place_bits(runtime, place));
    return place.address && place.type ? (Instance){place.type, 0, place.address} : (Instance){0};
}

int64_t place_number(Runtime *runtime, Place place)
{
    size_t size = element_size(place.element);
    uint64_t number = place_bits(runtime, place);
    bool is_signed = place.element == ELEMENT_I1 || place.element == ELEMENT_I2 || place.element == ELEMENT_I4;
    return is_signed ? sign_extend(number, 8 * (unsigned)size) : (int64_t)number;
}

Instance field_instance(Runtime *runtime, Instance owner, const char *name)
{
    return place_instance(runtime, field_place(runtime, owner, type_field(runtime, owner.type, name), 0));
}

int64_t field_number(Runtime *runtime, Instance owner, const char *name)
{
    return place_number(runtime, field_place(runtime, owner, type_field(runtime, owner.type, name), 0));
}

Instance class_named(Runtime *runtime, const char *name)
{
    return (Instance){.type = type_at(runtime, loader_find_type(runtime, 0, name))};
}

char *string_text(Runtime *runtime, Instance string, size_t most)
{
    if (!string.object || string.type->address != runtime->globals.string)
        return NULL;
    size_t count = min_u64(object_length(runtime, string), most);
    AUTO_FREE uint16_t *units = allocate(count, sizeof *units);
    return utf16_to_text(
        units, runtime_read(runtime, string.object + STRING_TEXT_OFFSET, units, count * sizeof *units) / sizeof *units);
}

ArrayLayout array_layout(Runtime *runtime, Instance array)
{
    SosObject data;
    if (!array.object || !array.type->data.component_size ||
        !SOS_CALL(runtime, SOS_OBJECT_DATA, VALUE(array.object), OUT(&data)) || data.kind != KIND_ARRAY ||
        data.rank > MAX_RANK)
        return (ArrayLayout){0};
    ArrayLayout layout = {data.count,
                          data.rank,
                          data.first,
                          data.stride,
                          data.element,
                          .element_type = type_at(runtime, data.element_type),
                          .lengths = {(uint32_t)data.count}};
    if (data.first > array.object + VECTOR_ITEMS_OFFSET) {
        runtime_read(runtime, data.lengths, layout.lengths, data.rank * sizeof *layout.lengths);
        runtime_read(runtime, data.lower_bounds, layout.lower_bounds, data.rank * sizeof *layout.lower_bounds);
    }
    return layout;
}

Place array_place(const ArrayLayout *array, uint64_t index)
{
    return (Place){index < array->count ? array->first + index * array->stride : 0, array->element,
                   .type = array->element_type};
}

Instance array_item(Runtime *runtime, const ArrayLayout *array, uint64_t index)
{
    return place_instance(runtime, array_place(array, index));
}

/* The last that starts no later. */
static const ManagedField *field_around(Runtime *runtime, Instance owner, Address slot)
{
    const ManagedField *found = NULL;
    const ManagedFields *fields = owner.type ? type_fields(runtime, owner.type) : &(ManagedFields){0};
    VECTOR_EACH (field, fields)
        if (!field->is_static && !field->is_thread_static && owner.fields + field->offset <= slot &&
            (!found || field->offset > found->offset))
            found = field;
    return found;
}

char *object_path_to(Runtime *runtime, Address object, Address slot)
{
    char text[KIB];
    Writer path = WRITER_OVER(text);
    Instance owner = object_at(runtime, object);
    Place place = {owner.fields, ELEMENT_VALUE_TYPE, .type = owner.type};
    ArrayLayout array = array_layout(runtime, owner);
    if (array.rank == 1 && array.stride && !array.lower_bounds[0]) {
        uint64_t index = (slot - array.first) / array.stride;
        writer_format(&path, "[%lu]", index);
        place = array_place(&array, index);
    }
    for (size_t depth = 0; place.element == ELEMENT_VALUE_TYPE && depth < MAX_NESTED_VALUES; depth++) {
        owner = place_instance(runtime, place);
        const ManagedField *field = field_around(runtime, owner, slot);
        if (!field || !field->name)
            return NULL;
        writer_format(&path, ".%s", field->name);
        place = field_place(runtime, owner, field, 0);
    }
    return slot && place.address == slot && element_is_reference(place.element) && !path.overflowed ? copy_text(text)
                                                                                                    : NULL;
}
