/* Builds text in a fixed buffer. Async-signal-safe. The text is always NUL-terminated; what does not fit is dropped and
 * `overflowed` is set. */
#pragma once

#include "base/compiler.h"

typedef struct Writer {
    char *data;
    size_t capacity;
    size_t length;
    bool overflowed;
    void (*drain)(struct Writer *writer); /* if set, it is called to empty a full buffer, and nothing is dropped */
} Writer;

#define WRITER_OVER(array) writer_over((array), sizeof(array))

/* `capacity` is at least 1. */
Writer writer_over(char *buffer, size_t capacity);

/* Drops the text from `length` on, and forgets an overflow. */
void writer_truncate(Writer *writer, size_t length);

void writer_char(Writer *writer, char character);
void writer_bytes(Writer *writer, const char *bytes, size_t size);
void writer_text(Writer *writer, const char *text);

/* A subset of printf: %s, %c, and %d, %u and %x with an optional zero-padded width and `l` or `z`. */
PRINTF_LIKE(2) void writer_format(Writer *writer, const char *format, ...);

/* "1 byte", "12,345 bytes". `plural` is appended to `noun` unless the count is one. */
void writer_count(Writer *writer, uint64_t count, const char *noun, const char *plural);

/* A number with thousands separators. */
void writer_grouped(Writer *writer, uint64_t number);

void writer_hex_bytes(Writer *writer, const uint8_t *bytes, size_t size);

/* Rounded, in the forms that options take: "512", "1.5K", "64M"; "80ns", "2.5ms", "12s". */
void writer_size(Writer *writer, uint64_t bytes);
void writer_duration(Writer *writer, uint64_t nanoseconds);
