/* Steps through a line. Each function returns what follows the piece that it reads, or NULL if that is not there or
 * `at` is NULL, so a parser checks once, after a run of steps. */
#pragma once

#include <string.h>

#include "base/text.h"

static inline const char *scan_text(const char *at, const char *text)
{
    return at ? text_after(at, text) : NULL;
}

static inline const char *scan_optional(const char *at, const char *text)
{
    const char *rest = scan_text(at, text);
    return rest ? rest : at;
}

/* Steps over the next occurrence of `text`. */
static inline const char *scan_past(const char *at, const char *text)
{
    return scan_text(at ? strstr(at, text) : NULL, text);
}

/* Any number of them, or none. */
static inline const char *scan_blanks(const char *at)
{
    return at ? at + strspn(at, " \t") : NULL;
}

static inline const char *scan_decimal(const char *at, uint64_t *number)
{
    return at ? text_number(at, 10, number) : NULL;
}

static inline const char *scan_hex(const char *at, uint64_t *number)
{
    return at ? text_number(at, 16, number) : NULL;
}

static inline const char *scan_0x(const char *at, uint64_t *number)
{
    return scan_hex(scan_text(at, "0x"), number);
}

/* Whether only blanks are left. */
static inline bool scan_is_done(const char *at)
{
    return at && !*scan_blanks(at);
}

/* Where `text` last occurs, or NULL. */
static inline const char *scan_find_last(const char *at, const char *text)
{
    const char *last = NULL;
    for (; at && (at = strstr(at, text)); at++)
        last = at;
    return last;
}

/* A process or thread ID, or 0 if it is too large for one. */
static inline int as_id(uint64_t number)
{
    return number <= INT32_MAX ? (int)number : 0;
}
