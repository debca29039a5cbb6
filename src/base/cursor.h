/* A bounds-checked reader of little-endian bytes. A read past the end yields zero and marks the cursor as failed, so a
 * parser checks once, after a run of reads. */
#pragma once

#include "base/compiler.h"

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
} Cursor;

static inline Cursor cursor_over(const void *data, size_t size)
{
    return (Cursor){.at = data, .end = (const uint8_t *)data + size};
}

static inline size_t cursor_left(const Cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(Cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* Steps over `size` bytes and returns a cursor over just those. */
static inline Cursor cursor_take(Cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return *cursor;
    }
    cursor->at += size;
    return cursor_over(cursor->at - size, size);
}

/* The bytes from `offset` on. */
static inline Cursor cursor_from(Cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor;
}

static inline Cursor cursor_slice(Cursor cursor, uint64_t offset, uint64_t size)
{
    cursor_take(&cursor, offset);
    return cursor_take(&cursor, size);
}

/* Reads an unsigned integer of `size` bytes, at most 8. */
static inline uint64_t cursor_unsigned(Cursor *cursor, unsigned size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return 0;
    }
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)*cursor->at++ << (8 * i);
    return value;
}

static inline uint8_t cursor_byte(Cursor *cursor)
{
    return (uint8_t)cursor_unsigned(cursor, 1);
}

static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
    return bits == 0 || bits >= 64 ? (int64_t)value : (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline int64_t cursor_signed(Cursor *cursor, unsigned size)
{
    return sign_extend(cursor_unsigned(cursor, size), 8 * size);
}

static inline uint64_t cursor_leb128(Cursor *cursor, unsigned *bits)
{
    uint64_t value = 0;
    for (*bits = 7; *bits <= 70; *bits += 7) {
        uint8_t byte = cursor_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << (*bits - 7);
        if (!(byte & 0x80))
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint64_t cursor_uleb128(Cursor *cursor)
{
    unsigned bits;
    return cursor_leb128(cursor, &bits);
}

static inline int64_t cursor_sleb128(Cursor *cursor)
{
    unsigned bits;
    uint64_t value = cursor_leb128(cursor, &bits);
    return sign_extend(value, bits);
}

/* Steps over a NUL-terminated string and returns it, or "" if it does not end. */
static inline const char *cursor_string(Cursor *cursor)
{
    const char *text = (const char *)cursor->at;
    while (cursor_byte(cursor) != 0)
        continue;
    return cursor->failed ? "" : text;
}
