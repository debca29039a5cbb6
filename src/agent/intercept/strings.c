/* The str* and wcs* functions that measure, copy and compare, with their fortified forms. */
#define BYPASSED true

#include <string.h>

#include "agent/agent.h"
#include "agent/intercept/check.h"
#include "agent/stacks/capture.h"

REPLACE(size_t, strlen, const char *string)
{
    size_t room = heap_room(string);
    return room == UNLIMITED_ROOM ? NEXT(strlen)(string) : check_string_in(string, room, NO_LIMIT, 1);
}

REPLACE(size_t, strnlen, const char *string, size_t limit)
{
    return checked_length(string, limit, 1);
}

EXPORT(size_t, wcslen, const wchar_t *string)
{
    return checked_length(string, NO_LIMIT, sizeof *string);
}

REPLACE(size_t, wcsnlen, const wchar_t *string, size_t limit)
{
    return checked_length(string, limit, sizeof *string);
}

ALWAYS_INLINE void check_copy(void *to, const void *from, size_t width)
{
    check_write(to, (checked_length(from, NO_LIMIT, width) + 1) * width);
}

/* strncpy pads, so it writes all that it may. */
ALWAYS_INLINE void check_padded_copy(void *to, const void *from, size_t count, size_t width)
{
    check_string(from, count, width);
    check_write(to, saturating_product(count, width));
}

ALWAYS_INLINE void check_append(void *to, const void *from, size_t count, size_t width)
{
    check_write(to, (checked_length(to, NO_LIMIT, width) + checked_length(from, count, width) + 1) * width);
}

/* `check` is a statement about `to` and `from`, and in the second form about `count`. */
#define REPLACE_UNCOUNTED(name, check)                                         \
    REPLACE(void *, name, void *to, const void *from)                          \
    {                                                                          \
        check;                                                                 \
        return NEXT(name)(to, from);                                           \
    }                                                                          \
    REPLACE(void *, __##name##_chk, void *to, const void *from, size_t object) \
    {                                                                          \
        check;                                                                 \
        return NEXT(__##name##_chk)(to, from, object);                         \
    }

#define REPLACE_COUNTED(name, check)                                                         \
    REPLACE(void *, name, void *to, const void *from, size_t count)                          \
    {                                                                                        \
        check;                                                                               \
        return NEXT(name)(to, from, count);                                                  \
    }                                                                                        \
    REPLACE(void *, __##name##_chk, void *to, const void *from, size_t count, size_t object) \
    {                                                                                        \
        check;                                                                               \
        return NEXT(__##name##_chk)(to, from, count, object);                                \
    }

REPLACE_UNCOUNTED(strcpy, check_copy(to, from, 1))
REPLACE_UNCOUNTED(stpcpy, check_copy(to, from, 1))
REPLACE_UNCOUNTED(wcscpy, check_copy(to, from, sizeof(wchar_t)))
REPLACE_UNCOUNTED(wcpcpy, check_copy(to, from, sizeof(wchar_t)))
REPLACE_UNCOUNTED(strcat, check_append(to, from, NO_LIMIT, 1))
REPLACE_UNCOUNTED(wcscat, check_append(to, from, NO_LIMIT, sizeof(wchar_t)))
REPLACE_COUNTED(strncpy, check_padded_copy(to, from, count, 1))
REPLACE_COUNTED(stpncpy, check_padded_copy(to, from, count, 1))
REPLACE_COUNTED(wcsncpy, check_padded_copy(to, from, count, sizeof(wchar_t)))
REPLACE_COUNTED(wcpncpy, check_padded_copy(to, from, count, sizeof(wchar_t)))
REPLACE_COUNTED(strncat, check_append(to, from, count, 1))
REPLACE_COUNTED(wcsncat, check_append(to, from, count, sizeof(wchar_t)))

/* Older versions of glibc lack these, and programs then load them from other libraries, so there is nothing to call. */
static size_t copy_truncating(char *to, size_t used, const char *from, size_t size, size_t width)
{
    size_t length = checked_length(from, NO_LIMIT, width);
    if (used < size) {
        size_t copied = min_u64(length, size - used - 1);
        check_write(to, (used + copied + 1) * width);
        NEXT(memcpy)(to + used * width, from, copied * width);
        NEXT(memcpy)(to + (used + copied) * width, L"", width);
    }
    return used + length;
}

#define REPLACE_TRUNCATING(name, Char, used)                                                   \
    EXPORT(size_t, name, void *to, const void *from, size_t size)                              \
    {                                                                                          \
        return copy_truncating(to, used, from, size, sizeof(Char));                            \
    }                                                                                          \
    EXPORT(size_t, __##name##_chk, void *to, const void *from, size_t size, size_t object)     \
    {                                                                                          \
        size_t result = size <= object || object == characters_in(heap_room(to), sizeof(Char)) \
                            ? replace_##name(to, from, size)                                   \
                            : 0;                                                               \
        if (size > object)                                                                     \
            __chk_fail();                                                                      \
        return result;                                                                         \
    }

REPLACE_TRUNCATING(strlcpy, char, 0)
REPLACE_TRUNCATING(strlcat, char, checked_length(to, size, 1))
REPLACE_TRUNCATING(wcslcpy, wchar_t, 0)
REPLACE_TRUNCATING(wcslcat, wchar_t, checked_length(to, size, sizeof(wchar_t)))

typedef int Comparison(const void *a, const void *b, size_t limit);

/* A comparison stops at the first difference, so it is first tried on as much as both blocks hold. */
ALWAYS_INLINE int compare(const void *a, const void *b, size_t limit, size_t width, Comparison *function)
{
    size_t room_a = heap_room(a), room_b = heap_room(b);
    size_t bound = min_u64(limit, characters_in(min_u64(room_a, room_b), width));
    int result = function(a, b, bound);
    if (likely(result != 0 || bound == limit || bounded_length(a, bound, width) < bound))
        return result;
    heap_report_range(room_a <= room_b ? a : b, 0, min_u64(room_a, room_b), ACCESS_READ);
    return function(a, b, limit);
}

#define REPLACE_COMPARISONS(name, counted_name, Char)                                       \
    REPLACE(int, counted_name, const void *a, const void *b, size_t limit)                  \
    {                                                                                       \
        return compare(a, b, limit, sizeof(Char), NEXT(counted_name));                      \
    }                                                                                       \
    EXPORT(int, name, const void *a, const void *b)                                         \
    {                                                                                       \
        return compare(a, b, PTRDIFF_MAX / sizeof(Char), sizeof(Char), NEXT(counted_name)); \
    }

REPLACE_COMPARISONS(strcmp, strncmp, char)
REPLACE_COMPARISONS(strcasecmp, strncasecmp, char)
REPLACE_COMPARISONS(wcscmp, wcsncmp, wchar_t)
REPLACE_COMPARISONS(wcscasecmp, wcsncasecmp, wchar_t)

/* In the C locale strcoll is strcmp. In others it reads at least as far. */
#define REPLACE_COLLATION(name, transform, comparison, Char)                                   \
    REPLACE(int, name, const void *a, const void *b)                                           \
    {                                                                                          \
        replace_##comparison(a, b);                                                            \
        return NEXT(name)(a, b);                                                               \
    }                                                                                          \
    REPLACE(size_t, transform, void *to, const void *from, size_t size)                        \
    {                                                                                          \
        check_string(from, NO_LIMIT, sizeof(Char));                                            \
        if (size > characters_in(heap_room(to), sizeof(Char)))                                 \
            check_write(to, min_u64(size, NEXT(transform)(NULL, from, 0) + 1) * sizeof(Char)); \
        return NEXT(transform)(to, from, size);                                                \
    }

REPLACE_COLLATION(strcoll, strxfrm, strcmp, char)
REPLACE_COLLATION(wcscoll, wcsxfrm, wcscmp, wchar_t)

static void *duplicate(const void *string, size_t limit, size_t width, Stack *stack)
{
    size_t bytes = checked_length(string, limit, width) * width;
    char *copy = heap_allocate(bytes + width, FAMILY_MALLOC, stack);
    if (copy) {
        NEXT(memcpy)(copy, string, bytes);
        NEXT(memcpy)(copy + bytes, L"", width);
    }
    return copy;
}

/* A program with a malloc of its own will free the copy there. */
static bool we_allocate(void)
{
    agent_prepare();
    return !directory.own_malloc;
}

REPLACE(char *, strdup, const char *string)
{
    return we_allocate() ? duplicate(string, NO_LIMIT, 1, CALLER_STACK(API_STRDUP)) : NEXT(strdup)(string);
}

REPLACE(char *, strndup, const char *string, size_t limit)
{
    return we_allocate() ? duplicate(string, limit, 1, CALLER_STACK(API_STRNDUP)) : NEXT(strndup)(string, limit);
}

REPLACE(wchar_t *, wcsdup, const wchar_t *string)
{
    return we_allocate() ? duplicate(string, NO_LIMIT, sizeof *string, CALLER_STACK(API_WCSDUP)) : NEXT(wcsdup)(string);
}
