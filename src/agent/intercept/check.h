/* Checks of the ranges that libc is handed. Counts and limits are in characters of `width` bytes. */
#pragma once

#include <wchar.h>

#include "agent/heap/heap.h"
#include "agent/heap/room.h"
#include "agent/intercept/next.h"

#define NO_LIMIT SIZE_MAX

DECLARE_NEXT(size_t, strnlen, const char *, size_t);
DECLARE_NEXT(size_t, wcsnlen, const wchar_t *, size_t);
DECLARE_NEXT(void *, memcpy, void *, const void *, size_t);

_Noreturn void __chk_fail(void);

ALWAYS_INLINE void check_within(const void *start, size_t size, size_t room, Access access)
{
    if (unlikely(size > room))
        heap_report_range(start, size, room, access);
}

ALWAYS_INLINE void check_read(const void *start, size_t size)
{
    check_within(start, size, heap_room(start), ACCESS_READ);
}

ALWAYS_INLINE void check_write(const void *start, size_t size)
{
    check_within(start, size, heap_room(start), ACCESS_WRITE);
}

/* How many whole characters fit in the room. */
ALWAYS_INLINE size_t characters_in(size_t room, size_t width)
{
    return room == UNLIMITED_ROOM ? NO_LIMIT : room / width;
}

ALWAYS_INLINE size_t bounded_length(const void *string, size_t limit, size_t width)
{
    return width == 1 ? NEXT(strnlen)(string, limit) : NEXT(wcsnlen)(string, min_u64(limit, PTRDIFF_MAX / width));
}

/* Returns the length, as strnlen would. No byte beyond the block is read unless that has been reported. */
ALWAYS_INLINE size_t check_string_in(const void *string, size_t room, size_t limit, size_t width)
{
    size_t bound = min_u64(limit, characters_in(room, width)), length = bounded_length(string, bound, width);
    if (likely(length < bound || bound == limit))
        return length;
    heap_report_range(string, 0, room, ACCESS_READ);
    return bounded_length(string, limit, width);
}

ALWAYS_INLINE size_t checked_length(const void *string, size_t limit, size_t width)
{
    return check_string_in(string, heap_room(string), limit, width);
}

ALWAYS_INLINE void check_string(const void *string, size_t limit, size_t width)
{
    size_t room = heap_room(string);
    if (room != UNLIMITED_ROOM)
        check_string_in(string, room, limit, width);
}
