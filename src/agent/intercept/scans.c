/* The str* and wcs* functions that read on until they find something. How far they went shows only afterwards; to
 * measure the string first would make a loop of them quadratic. */
#define BYPASSED true

#include "agent/agent.h"
#include "agent/intercept/check.h"

typedef struct {
    const char *start;
    size_t room;
    size_t width;
} Scan;

ALWAYS_INLINE Scan scan_begin(const void *start, size_t width)
{
    Scan scan = {start, heap_room(start), width};
    if (unlikely(scan.room < width)) {
        heap_report_range(start, 0, scan.room, ACCESS_READ);
        scan.room = UNLIMITED_ROOM;
    }
    self.scanning = (Address)start;
    return scan;
}

/* `last` is the last character that was read, or NULL if that was the string's end. */
ALWAYS_INLINE void scan_end(Scan scan, const void *last)
{
    bool reported = self.scanning == 0; /* by a guard on the way */
    self.scanning = 0;
    if (scan.room == UNLIMITED_ROOM || reported)
        return;
    if (!last)
        check_string_in(scan.start, scan.room, NO_LIMIT, scan.width);
    else if (unlikely((size_t)((const char *)last - scan.start) + scan.width > scan.room))
        heap_report_range(scan.start, 0, scan.room, ACCESS_READ);
}

#define REPLACE_FIND(name, Char)                         \
    REPLACE(Char *, name, const Char *string, int value) \
    {                                                    \
        Scan scan = scan_begin(string, sizeof(Char));    \
        Char *found = NEXT(name)(string, value);         \
        scan_end(scan, found);                           \
        return found;                                    \
    }

#define REPLACE_FIND_LAST(name, Char)                    \
    REPLACE(Char *, name, const Char *string, int value) \
    {                                                    \
        check_string(string, NO_LIMIT, sizeof(Char));    \
        return NEXT(name)(string, value);                \
    }

/* `last` is an expression of `string`, `result` and `length`, which is that of the other string. */
#define REPLACE_MATCH(Result, name, Char, last)                                                \
    REPLACE(Result, name, const Char *string, const Char *other)                               \
    {                                                                                          \
        __attribute__((unused)) size_t length = checked_length(other, NO_LIMIT, sizeof(Char)); \
        Scan scan = scan_begin(string, sizeof(Char));                                          \
        Result result = NEXT(name)(string, other);                                             \
        scan_end(scan, last);                                                                  \
        return result;                                                                         \
    }

REPLACE_FIND(strchr, char)
REPLACE_FIND(index, char)
REPLACE_FIND(strchrnul, char)
REPLACE_FIND(wcschr, wchar_t)
REPLACE_FIND(wcschrnul, wchar_t)
REPLACE_FIND_LAST(strrchr, char)
REPLACE_FIND_LAST(rindex, char)
REPLACE_FIND_LAST(wcsrchr, wchar_t)
REPLACE_MATCH(char *, strstr, char, result &&length ? result + length - 1 : result)
REPLACE_MATCH(char *, strcasestr, char, result &&length ? result + length - 1 : result)
REPLACE_MATCH(wchar_t *, wcsstr, wchar_t, result &&length ? result + length - 1 : result)
REPLACE_MATCH(char *, strpbrk, char, result)
REPLACE_MATCH(wchar_t *, wcspbrk, wchar_t, result)
REPLACE_MATCH(size_t, strspn, char, string + result)
REPLACE_MATCH(size_t, strcspn, char, string + result)
REPLACE_MATCH(size_t, wcsspn, wchar_t, string + result)
REPLACE_MATCH(size_t, wcscspn, wchar_t, string + result)

/* The scan is repeated with the checked functions before the string is cut. */
#define REPLACE_TOKENS(name, Char, skip, find)                                     \
    REPLACE(Char *, name, Char *string, const Char *delimiters, Char **rest)       \
    {                                                                              \
        Char *start = string ? string : *rest;                                     \
        if (start && heap_room(start) != UNLIMITED_ROOM)                           \
            replace_##find(start + replace_##skip(start, delimiters), delimiters); \
        return NEXT(name)(string, delimiters, rest);                               \
    }

REPLACE_TOKENS(strtok_r, char, strspn, strcspn)
REPLACE_TOKENS(wcstok, wchar_t, wcsspn, wcscspn)

EXPORT(char *, strtok, char *string, const char *delimiters)
{
    static char *rest;
    return replace_strtok_r(string, delimiters, &rest);
}

REPLACE(char *, strsep, char **rest, const char *delimiters)
{
    if (*rest && heap_room(*rest) != UNLIMITED_ROOM)
        replace_strcspn(*rest, delimiters);
    return NEXT(strsep)(rest, delimiters);
}

/* A number ends at the first character that is not part of it, which has been read too. */
#define NUMBER_BODY(Result, name, ...)                   \
    {                                                    \
        char *stop = (char *)string;                     \
        Scan scan = scan_begin(string, 1);               \
        Result result = NEXT(name)(string, __VA_ARGS__); \
        scan_end(scan, stop);                            \
        if (end)                                         \
            *end = stop;                                 \
        return result;                                   \
    }

#define REPLACE_INTEGER(name) \
    REPLACE(long, name, const char *string, char **end, int base) NUMBER_BODY(long, name, &stop, base)
#define REPLACE_REAL(Real, name) REPLACE(Real, name, const char *string, char **end) NUMBER_BODY(Real, name, &stop)

REPLACE_INTEGER(strtol)
REPLACE_INTEGER(strtoul)
REPLACE_INTEGER(strtoll)
REPLACE_INTEGER(strtoull)
REPLACE_INTEGER(__isoc23_strtol)
REPLACE_INTEGER(__isoc23_strtoul)
REPLACE_INTEGER(__isoc23_strtoll)
REPLACE_INTEGER(__isoc23_strtoull)
REPLACE_REAL(float, strtof)
REPLACE_REAL(double, strtod)
REPLACE_REAL(long double, strtold)

EXPORT(int, atoi, const char *string)
{
    return (int)replace_strtol(string, NULL, 10);
}

EXPORT(long, atol, const char *string)
{
    return replace_strtol(string, NULL, 10);
}
