/* Small questions about strings. They call nothing, so the agent can use them before it has found libc's functions. */
#pragma once

#include "base/compiler.h"

/* What follows `prefix` in `text`, or NULL if it does not start so. */
static inline const char *text_after(const char *text, const char *prefix)
{
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

static inline bool text_starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_after(text, prefixes[i]))
            return true;
    return false;
}

static inline bool text_equal(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static inline const char *path_basename(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/')
            name = path + 1;
    return name;
}

/* Of a path from /proc, without the mark that the kernel adds when the file is gone. */
static inline size_t path_unmarked_length(const char *path, size_t length)
{
    const size_t mark = sizeof " (deleted)" - 1;
    return length > mark && text_equal(path + length - mark, " (deleted)") ? length - mark : length;
}

static inline char ascii_lower(char character)
{
    return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

static inline const char *text_after_any_case(const char *text, const char *prefix)
{
    while (*prefix)
        if (ascii_lower(*text++) != ascii_lower(*prefix++))
            return NULL;
    return text;
}

/* Only * and ? are special; fnmatch would trip on the brackets of operator[]. `text` may be NULL. */
static inline bool glob_matches(const char *pattern, const char *text)
{
    const char *after_star = NULL, *resume = NULL;
    while (text && *text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = text;
        } else if (*pattern == '?' || *pattern == *text) {
            pattern++, text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++resume;
        } else {
            return false;
        }
    }
    while (*pattern == '*')
        pattern++;
    return text && !*pattern;
}

/* Reads the digits at the start of `text` in base 10 or 16. Returns what follows, or NULL if there are none or they
 * overflow. */
static inline const char *text_number(const char *text, unsigned base, uint64_t *number)
{
    const char *start = text;
    for (*number = 0;; text++) {
        char c = ascii_lower(*text);
        unsigned digit = c >= '0' && c <= '9' ? (unsigned)(c - '0') : c >= 'a' ? (unsigned)(c - 'a' + 10) : base;
        if (digit >= base)
            return text == start ? NULL : text;
        if (__builtin_mul_overflow(*number, base, number) || __builtin_add_overflow(*number, digit, number))
            return NULL;
    }
}

/* Reads pairs of hex digits to the end of `text`. Returns how many, or 0 if it holds anything else, or too many. */
static inline size_t hex_to_bytes(const char *text, uint8_t *bytes, size_t capacity)
{
    size_t count = 0;
    for (uint64_t byte; *text; text += 2) {
        char pair[3] = {text[0], text[1]};
        if (count == capacity || text_number(pair, 16, &byte) != pair + 2)
            return 0;
        bytes[count++] = (uint8_t)byte;
    }
    return count;
}
