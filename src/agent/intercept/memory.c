/* The mem* functions, with their wide and fortified forms. */
#define BYPASSED true

#include "agent/intercept/check.h"

#define BYTES(count, Char) saturating_product(count, sizeof(Char))

/* These run most often of all, so their usual way makes no other call than the real one, and saves no register. */
ALWAYS_INLINE bool is_plain(const NextFunction *next, const void *first, const void *second, size_t size)
{
    return likely(size <= heap_plain_room(first) &&
                  ((__builtin_constant_p(second) && !second) || size <= heap_plain_room(second)) && next->address);
}

typedef void *WordFunction(const void *first, uint64_t second, size_t count, size_t object);

static NOINLINE void *copy_carefully(void *to, const void *from, size_t count, size_t object, size_t size,
                                     const NextFunction *next)
{
    check_read(from, size);
    check_write(to, size);
    return ((WordFunction *)next_address(next))(to, (Address)from, count, object);
}

static NOINLINE void *set_carefully(void *to, int value, size_t count, size_t object, size_t size,
                                    const NextFunction *next)
{
    check_write(to, size);
    return ((WordFunction *)next_address(next))(to, (uint64_t)value, count, object);
}

static NOINLINE int compare_carefully(const void *a, const void *b, size_t count, size_t size, const NextFunction *next)
{
    check_read(a, size);
    check_read(b, size);
    return (int)(Address)((WordFunction *)next_address(next))(a, (Address)b, count, 0);
}

#define RESOLVED(name) ((Function_##name *)next_##name.address)

/* The fortified form of a function has one more argument, the object's size, and does its own check after ours. */
#define REPLACE_WRITING(name, Char, Second, from, carefully)                                         \
    REPLACE(void *, name, void *to, Second second, size_t count)                                     \
    {                                                                                                \
        return is_plain(&next_##name, to, from, BYTES(count, Char))                                  \
                   ? RESOLVED(name)(to, second, count)                                               \
                   : carefully(to, second, count, 0, BYTES(count, Char), &next_##name);              \
    }                                                                                                \
    REPLACE(void *, __##name##_chk, void *to, Second second, size_t count, size_t object)            \
    {                                                                                                \
        return is_plain(&next___##name##_chk, to, from, BYTES(count, Char))                          \
                   ? RESOLVED(__##name##_chk)(to, second, count, object)                             \
                   : carefully(to, second, count, object, BYTES(count, Char), &next___##name##_chk); \
    }

#define REPLACE_COPY(name, Char) REPLACE_WRITING(name, Char, const void *, second, copy_carefully)
#define REPLACE_SET(name, Char) REPLACE_WRITING(name, Char, int, NULL, set_carefully)

/* These do not stop at the first difference: libc's read ahead, as the standard lets them. */
#define REPLACE_COMPARE(name, Char)                                                    \
    REPLACE(int, name, const void *a, const void *b, size_t count)                     \
    {                                                                                  \
        return is_plain(&next_##name, a, b, BYTES(count, Char))                        \
                   ? RESOLVED(name)(a, b, count)                                       \
                   : compare_carefully(a, b, count, BYTES(count, Char), &next_##name); \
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
