/* The types of C and C++, read from DWARF as far as they are needed. No chain of targets is long, or a cycle. */
#pragma once

#include "symbols/elf/dwarf/entry.h"
#include "symbols/elf/dwarf/names.h"

typedef enum {
    TYPE_UNKNOWN, /* damaged, missing, or of another language */
    TYPE_VOID,
    TYPE_BOOL,
    TYPE_CHARACTER,
    TYPE_INTEGER,
    TYPE_ENUM,
    TYPE_FLOAT, /* float, double or long double */
    TYPE_COMPLEX,
    TYPE_OPAQUE, /* only its size is known, as of a pointer to a member */
    TYPE_POINTER,
    TYPE_REFERENCE,
    TYPE_ARRAY,
    TYPE_STRUCT,
    TYPE_UNION,
    TYPE_FUNCTION,
    TYPE_TYPEDEF,
    TYPE_QUALIFIED,
} TypeKind;

typedef struct Type Type;

typedef enum { MEMBER_FIELD, MEMBER_BASE, MEMBER_STATIC, MEMBER_ENUMERATOR, MEMBER_PARAMETER } MemberKind;

typedef struct {
    MemberKind kind;
    const char *name; /* or NULL */
    Type *type;
    uint64_t offset;     /* or the value of an enumerator */
    unsigned bit_offset; /* below 8 */
    unsigned bit_size;   /* 0 unless it is a bit field */
    bool is_computed;    /* its entry has an expression for its address, as a virtual base does */
    EntryRef entry;
} Member;

typedef VECTOR(Member) MemberList;

struct Type {
    TypeKind kind;
    const char *word; /* its own name without scopes, its qualifier, or its "*" or "&"; or NULL */
    Type *target;     /* what it points to, holds, returns or stands for */
    uint64_t size;    /* see type_size */
    uint64_t count;   /* of an array */
    bool has_count;
    bool is_vector; /* an array that the processor takes as one value, such as __m128 */
    bool is_signed;
    bool is_declaration;
    bool is_variadic; /* known once its members have been read */
    EntryRef entry;   /* of an array: its subrange */

    struct Types *store;
    unsigned depth;
    MemberList members;
    bool has_members;
    char *qualified_name;
    char *text;
    Type *pointer;
    Type *definition;
};

/* Owns types, which must not outlive their files. Set the first two members, or neither, and the rest to zero. */
typedef struct Types {
    Type *(*find_definition)(void *context, Type *declaration); /* or NULL */
    void *context;
    Names names;
    Index by_entry;
    VECTOR(Type *) all;
} Types;

void types_deinit(Types *types);

/* None of these returns NULL. An entry is a type or a function for the first; for the second it has a type. */
Type *types_read(Types *types, EntryRef entry);
Type *types_of(Types *types, EntryRef entry);
Type *types_basic(Types *types, TypeKind kind, const char *word, uint64_t size, bool is_signed);
Type *type_pointer_to(Type *target);
Type *type_array_of(Type *element, uint64_t count);

/* Without typedefs and qualifiers. The second also looks for the definition of what is only declared. */
Type *type_stripped(Type *type);
Type *type_resolved(Type *type);

/* Returns false if it is not known. */
bool type_size(Type *type, uint64_t *size);

/* The fields and bases of a struct or union, the enumerators of an enum, or the parameters of a function. */
const MemberList *type_members(Type *type);

/* Its first template argument that is a type, or NULL. */
Type *type_first_argument(Type *type);

/* Of a struct, union, enum or typedef: "shop::Cart", or "" if it has no name. */
const char *type_qualified_name(Type *type);

/* As in a cast: "struct node *(*)[4]". */
const char *type_text(Type *type);

static inline bool type_is_record(const Type *type)
{
    return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION;
}

static inline bool type_is_integral(const Type *type)
{
    return type->kind >= TYPE_BOOL && type->kind <= TYPE_ENUM;
}
