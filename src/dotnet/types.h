/* Types and their fields. The DAC is asked once about each, and what is given out holds until runtime_forget. */
#pragma once

#include "dotnet/runtime.h"
#include "symbols/ecma/element.h"

bool element_is_reference(Element element);

/* 0 for a value type. */
size_t element_size(Element element);

typedef struct {
    char *name; /* NULL without metadata */
    uint32_t token;
    Element element; /* of an enum, that of the type beneath it */
    Address type;    /* its method table; 0 if that has not been loaded */
    Address owner;   /* the type that declares it */
    uint32_t offset; /* from the first field, which follows an object's method table; or within the statics */
    bool is_static;
    bool is_thread_static;
    bool is_in_image; /* a static whose value is part of the assembly's file */
} ManagedField;

typedef VECTOR(ManagedField) ManagedFields;

typedef struct {
    Address address; /* of its method table */
    SosType data;    /* a string's base size is corrected to include its terminator */

    /* Filled by the functions below. */
    char *name;
    ManagedFields fields;
    bool has_fields;
    bool has_lasting_statics; /* once that has been found out */
} ManagedType;

/* NULL if no method table is there. */
ManagedType *type_at(Runtime *runtime, Address method_table);

/* The same, without asking. */
ManagedType *type_if_known(const Runtime *runtime, Address method_table);

/* As C# writes it; "Free" for the gaps in the heap. Never NULL. */
const char *type_name(Runtime *runtime, ManagedType *type);

/* The first needs an array type, and the second a generic one; those of outer types count too. NULL if it is not known,
 * or is a pointer. */
ManagedType *type_of_items(Runtime *runtime, const ManagedType *array);
ManagedType *type_argument(Runtime *runtime, const ManagedType *generic, uint32_t position);

/* The inherited ones first, and the static ones too. */
const ManagedFields *type_fields(Runtime *runtime, ManagedType *type);

/* Its own before an inherited one. NULL if it has none, or `type` is NULL. */
const ManagedField *type_field(Runtime *runtime, ManagedType *type, const char *name);

/* Whether it or an ancestor has this name, which leaves out any type arguments: "System.Threading.Tasks.Task". */
bool type_is_a(Runtime *runtime, ManagedType *type, const char *name);

/* Where a static field is kept; a value type's is a reference to its box. 0 if it is not there yet, or not known. */
Address static_address(Runtime *runtime, const ManagedField *field);

/* The same for a thread-static field. `thread` is the address of a ManagedThread. */
Address thread_static_address(Runtime *runtime, const ManagedField *field, Address thread);

/* The name of the field's type, which need not be loaded. NULL without metadata. The caller frees it. */
char *field_type_name(Runtime *runtime, const ManagedField *field);

void types_destroy(struct Types *types);
