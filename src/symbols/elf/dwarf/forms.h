/* How DWARF, of versions 2 to 5, encodes single values. */
#pragma once

#include "symbols/elf/section.h"

typedef struct {
    uint8_t version;
    uint8_t offset_size;
    uint8_t address_size;
} Encoding;

typedef enum {
    VALUE_ABSENT,
    VALUE_BLOCK, /* the number is a pointer to it */
    VALUE_NUMBER,
    VALUE_ADDRESS,
    VALUE_ADDRESS_INDEX,
    VALUE_TEXT, /* the number is a pointer to it */
    VALUE_STRING,
    VALUE_STRING_INDEX,
    VALUE_LINE_STRING,
    VALUE_SHARED_STRING,
    VALUE_UNIT_REFERENCE,
    VALUE_FILE_REFERENCE,
    VALUE_SHARED_REFERENCE,
    VALUE_SIGNATURE, /* of a type unit */
    VALUE_LIST_INDEX,
} ValueKind;

typedef struct {
    ValueKind kind;
    uint32_t size; /* of a block */
    uint64_t number;
} Value;

/* It has failed unless the value is a block. */
static inline Cursor value_block(Value value)
{
    return value.kind == VALUE_BLOCK ? cursor_over((const void *)(uintptr_t)value.number, value.size)
                                     : (Cursor){.failed = true};
}

enum { VARIABLE_SIZE = -1 };

/* The bytes that every value of this form takes, or VARIABLE_SIZE. */
int form_size(uint64_t form, Encoding encoding);

/* An unknown form fails the cursor. An implicit constant, which its abbreviation holds, reads as 0. */
Value form_read(Cursor *cursor, uint64_t form, Encoding encoding);

/* Units and tables start with their length. Returns what follows that, and moves `*offset` to the next one. */
Cursor read_contribution(Section *section, uint64_t *offset, uint8_t *offset_size);
