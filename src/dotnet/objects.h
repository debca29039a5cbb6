/* Reads single objects by the names of their fields. Whatever is missing gives zeros, so that a chain of reads needs
 * only one check, at its end. */
#pragma once

#include "dotnet/types.h"

enum {
    OBJECT_FIELDS_OFFSET = 8,
    ARRAY_LENGTH_OFFSET = 8,
    STRING_TEXT_OFFSET = 12,
    OBJECT_HEADER_OFFSET = 4 /* before it */
};

/* The collector borrows the lowest bits. */
static inline Address method_table_of(uint64_t first_word)
{
    return first_word & ~(Address)7;
}

/* An object, or a value of a value type wherever it lies. All zeros is none. */
typedef struct {
    ManagedType *type;
    Address object; /* 0 for a value */
    Address fields; /* where its first field is */
} Instance;

Instance object_at(Runtime *runtime, Address address);

/* Of an array or a string. */
uint32_t object_length(Runtime *runtime, Instance object);

/* As SOS gives it: not rounded up. */
uint64_t object_size(Runtime *runtime, Instance object);

/* Where a value of some type is kept. `address` is 0 if that is not known. */
typedef struct {
    Address address;
    Element element;
    ManagedType *type;   /* as declared; may be NULL */
    bool is_in_register; /* then it has no address, and is no value type */
    uint64_t bits;
} Place;

/* `field` may be NULL, or static. A thread-static one is looked for in `thread`, the address of a ManagedThread. */
Place field_place(Runtime *runtime, Instance owner, const ManagedField *field, Address thread);

/* A primitive, an enum or a reference, as its bits. */
uint64_t place_bits(Runtime *runtime, Place place);

/* The object that is referred to there, or the value that lies there. */
Instance place_instance(Runtime *runtime, Place place);

/* A primitive or an enum, with its sign; or a reference as an address. */
int64_t place_number(Runtime *runtime, Place place);

/* The object that a field refers to, or the value that it is. The field may be static. */
Instance field_instance(Runtime *runtime, Instance owner, const char *name);

/* A field of a primitive type or an enum, with its sign; or a reference as an address. */
int64_t field_number(Runtime *runtime, Instance owner, const char *name);

/* For its static fields alone. The name is as for loader_find_type. */
Instance class_named(Runtime *runtime, const char *name);

/* At most `most` characters. NULL unless it is a string. The caller frees it. */
char *string_text(Runtime *runtime, Instance string, size_t most);

enum { MAX_RANK = 32 };

typedef struct {
    uint64_t count;
    uint32_t rank;
    Address first;
    size_t stride;
    Element element;
    ManagedType *element_type; /* may be NULL */
    uint32_t lengths[MAX_RANK];
    int32_t lower_bounds[MAX_RANK];
} ArrayLayout;

/* All zeros unless it is an array. */
ArrayLayout array_layout(Runtime *runtime, Instance array);

/* As field_instance. */
Instance array_item(Runtime *runtime, const ArrayLayout *array, uint64_t index);
Place array_place(const ArrayLayout *array, uint64_t index);

/* How C# gets from an object to the reference at `slot`, such as "._items" or "[3].value". NULL if that is not known,
 * or the array has several dimensions. The caller frees it. */
char *object_path_to(Runtime *runtime, Address object, Address slot);
