/* The mem* functions, with their wide and fortified forms. */
#define BYPASSED true

#include "agent/intercept/check.h"

#define BYTES(count, Char) saturating_product(count, sizeof(Char))

/* The fortified form of a function has one more argument, the object's size, and does its own check after ours. */
#define REPLACE_COPY(name, Char)                                                             \
    REPLACE(void *, name, void *to, const void *from, size_t count)                          \
    {                                                                                        \
        check_read(from, BYTES(count, Char));                                                \
        check_write(to, BYTES(count, Char));                                                 \
        return NEXT(name)(to, from, count);                                                  \
    }                                                                                        \
    REPLACE(void *, __##name##_chk, void *to, const void *from, size_t count, size_t object) \
    {                                                                                        \
        check_read(from, BYTES(count, Char));                                                \
        check_write(to, BYTES(count, Char));                                                 \
        return NEXT(__##name##_chk)(to, from, count, object);                                \
    }

#define REPLACE_SET(name, Char)                                                       \
    REPLACE(void *, name, void *to, int value, size_t count)                          \
    {                                                                                 \
        check_write(to, BYTES(count, Char));                                          \
        return NEXT(name)(to, value, count);                                          \
    }                                                                                 \
    REPLACE(void *, __##name##_chk, void *to, int value, size_t count, size_t object) \
    {                                                                                 \
        check_write(to, BYTES(count, Char));                                          \
        return NEXT(__##name##_chk)(to, value, count, object);                        \
    }

/* These do not stop at the first difference: libc's read ahead, as the standard lets them. */
#define REPLACE_COMPARE(name, Char)                                \
    REPLACE(int, name, const void *a, const void *b, size_t count) \
    {                                                              \
        check_read(a, BYTES(count, Char));                         \
        check_read(b, BYTES(count, Char));                         \
        return NEXT(name)(a, b, count);                            \
    }

/* These do stop at the first match, so the count may be larger than the block. */
#define REPLACE_FIND(name, Char)                                                                   \
    REPLACE(void *, name, const void *start, int value, size_t count)                              \
    {                                                                                              \
        size_t room = heap_room(start), bound = min_u64(count, characters_in(room, sizeof(Char))); \
        void *found = NEXT(name)(start, value, bound);                                             \
        if (likely(found || bound == count))                                                       \
            return found;                                                                          \
        heap_report_range(start, 0, room, ACCESS_READ);                                            \
        return NEXT(name)(start, value, count);                                                    \
    }

REPLACE_COPY(memcpy, char)
REPLACE_COPY(memmove, char)
REPLACE_COPY(mempcpy, char)
REPLACE_COPY(wmemcpy, wchar_t)
REPLACE_COPY(wmemmove, wchar_t)
REPLACE_COPY(wmempcpy, wchar_t)
REPLACE_SET(memset, char)
REPLACE_SET(wmemset, wchar_t)
REPLACE_COMPARE(memcmp, char)
REPLACE_COMPARE(bcmp, char)
REPLACE_COMPARE(__memcmpeq, char)
REPLACE_COMPARE(wmemcmp, wchar_t)
REPLACE_FIND(memchr, char)
REPLACE_FIND(wmemchr, wchar_t)

EXPORT(void *, __mempcpy, void *to, const void *from, size_t count)
{
    return replace_mempcpy(to, from, count);
}

EXPORT(void, bcopy, const void *from, void *to, size_t count)
{
    replace_memmove(to, from, count);
}

EXPORT(void, bzero, void *to, size_t count)
{
    replace_memset(to, 0, count);
}

EXPORT(void, explicit_bzero, void *to, size_t count)
{
    replace_memset(to, 0, count);
}

EXPORT(void, __explicit_bzero_chk, void *to, size_t count, size_t object)
{
    replace___memset_chk(to, 0, count, object);
}

REPLACE(void *, rawmemchr, const void *start, int value)
{
    return heap_room(start) == UNLIMITED_ROOM ? NEXT(rawmemchr)(start, value)
                                              : replace_memchr(start, value, PTRDIFF_MAX);
}

/* It starts at the far end. */
REPLACE(void *, memrchr, const void *start, int value, size_t count)
{
    check_read(start, count);
    return NEXT(memrchr)(start, value, count);
}

REPLACE(void *, memccpy, void *to, const void *from, int value, size_t count)
{
    const char *last = replace_memchr(from, value, count);
    check_write(to, last ? (size_t)(last - (const char *)from) + 1 : count);
    return NEXT(memccpy)(to, from, value, count);
}

REPLACE(void *, memmem, const void *haystack, size_t size, const void *needle, size_t needle_size)
{
    if (needle_size == 0 || needle_size > size)
        return NEXT(memmem)(haystack, size, needle, needle_size);
    check_read(needle, needle_size);
    size_t room = heap_room(haystack);
    void *found = NEXT(memmem)(haystack, min_u64(size, room), needle, needle_size);
    if (likely(found || size <= room))
        return found;
    heap_report_range(haystack, 0, room, ACCESS_READ);
    return NEXT(memmem)(haystack, size, needle, needle_size);
}
