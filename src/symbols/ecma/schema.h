/* The tables of ECMA-335 metadata (partition II, chapter 22) and of a Portable PDB, and the columns of each. */
#pragma once

#include "base/compiler.h"

typedef enum {
    TABLE_MODULE,
    TABLE_TYPE_REF,
    TABLE_TYPE_DEF,
    TABLE_FIELD_POINTER,
    TABLE_FIELD,
    TABLE_METHOD_POINTER,
    TABLE_METHOD,
    TABLE_PARAMETER_POINTER,
    TABLE_PARAMETER,
    TABLE_INTERFACE_IMPL,
    TABLE_MEMBER_REF,
    TABLE_CONSTANT,
    TABLE_ATTRIBUTE,
    TABLE_FIELD_MARSHAL,
    TABLE_SECURITY,
    TABLE_CLASS_LAYOUT,
    TABLE_FIELD_LAYOUT,
    TABLE_SIGNATURE,
    TABLE_EVENT_MAP,
    TABLE_EVENT_POINTER,
    TABLE_EVENT,
    TABLE_PROPERTY_MAP,
    TABLE_PROPERTY_POINTER,
    TABLE_PROPERTY,
    TABLE_METHOD_SEMANTICS,
    TABLE_METHOD_IMPL,
    TABLE_MODULE_REF,
    TABLE_TYPE_SPEC,
    TABLE_IMPL_MAP,
    TABLE_FIELD_RVA,
    TABLE_EDIT_LOG,
    TABLE_EDIT_MAP,
    TABLE_ASSEMBLY,
    TABLE_ASSEMBLY_PROCESSOR,
    TABLE_ASSEMBLY_OS,
    TABLE_ASSEMBLY_REF,
    TABLE_ASSEMBLY_REF_PROCESSOR,
    TABLE_ASSEMBLY_REF_OS,
    TABLE_FILE,
    TABLE_EXPORTED_TYPE,
    TABLE_RESOURCE,
    TABLE_NESTED_CLASS,
    TABLE_GENERIC_PARAMETER,
    TABLE_METHOD_SPEC,
    TABLE_GENERIC_CONSTRAINT,

    TABLE_DOCUMENT = 0x30,
    TABLE_METHOD_DEBUG,
    TABLE_LOCAL_SCOPE,
    TABLE_LOCAL_VARIABLE,
    TABLE_LOCAL_CONSTANT,
    TABLE_IMPORT_SCOPE,
    TABLE_STATE_MACHINE,
    TABLE_CUSTOM_DEBUG,

    TABLE_NONE = 0x3f,
    TABLE_COUNT
} TableId;

/* The positions of the columns that are read. */
enum { MODULE_NAME = 1, MODULE_MVID };
enum { TYPE_REF_SCOPE, TYPE_NAME, TYPE_NAMESPACE, TYPE_DEF_METHODS = 5 }; /* both tables have the names there */
enum { METHOD_BODY, METHOD_NAME = 3, METHOD_SIGNATURE, METHOD_PARAMETERS };
enum { PARAMETER_FLAGS, PARAMETER_POSITION, PARAMETER_NAME };
enum { POINTER_TARGET };
enum { MEMBER_REF_PARENT };
enum { ATTRIBUTE_PARENT, ATTRIBUTE_CONSTRUCTOR, ATTRIBUTE_VALUE };
enum { NESTED_CLASS_INNER, NESTED_CLASS_OUTER };
enum { GENERIC_PARAMETER_POSITION, GENERIC_PARAMETER_OWNER = 2, GENERIC_PARAMETER_NAME };
enum { DOCUMENT_NAME };
enum { METHOD_DEBUG_DOCUMENT, METHOD_DEBUG_POINTS };

/* What a column holds. A kind between COLUMN_END and TABLE_COUNT is a row of that table. */
typedef enum {
    COLUMN_END,
    COLUMN_U16 = TABLE_COUNT,
    COLUMN_U32,
    COLUMN_STRING,
    COLUMN_GUID,
    COLUMN_BLOB,

    CODED_TYPE,
    CODED_HAS_CONSTANT,
    CODED_HAS_ATTRIBUTE,
    CODED_HAS_MARSHAL,
    CODED_HAS_SECURITY,
    CODED_MEMBER_PARENT,
    CODED_HAS_SEMANTICS,
    CODED_METHOD,
    CODED_FORWARDED,
    CODED_IMPLEMENTATION,
    CODED_CONSTRUCTOR,
    CODED_SCOPE,
    CODED_GENERIC_OWNER,
    CODED_HAS_CUSTOM_DEBUG,
} ColumnKind;

enum { MAX_COLUMNS = 9 };

/* A coded index is a row, shifted left over a tag that picks one of these tables. */
typedef struct {
    const uint8_t *tables;
    unsigned count;
    unsigned tag_bits;
} Coding;

/* COLUMN_END beyond the last column, and for a table that is not defined. */
ColumnKind schema_column(TableId table, unsigned column);

/* NULL unless it is a coded index. */
const Coding *schema_coding(ColumnKind kind);

/* The table through which a `#-` stream may list the rows of `table`, or TABLE_NONE. */
TableId schema_pointer_table(TableId table);
