/* Unformatted input and output on streams. */
#define BYPASSED true

#include <stdio.h>

#include "agent/intercept/check.h"
#include "agent/intercept/receive.h"

REPLACE(int, puts, const char *string)
{
    check_string(string, NO_LIMIT, 1);
    return NEXT(puts)(string);
}

#define REPLACE_PUT(name, Char)                          \
    REPLACE(int, name, const Char *string, FILE *stream) \
    {                                                    \
        check_string(string, NO_LIMIT, sizeof(Char));    \
        return NEXT(name)(string, stream);               \
    }

#define REPLACE_WRITE(name)                                                            \
    REPLACE(size_t, name, const void *buffer, size_t size, size_t count, FILE *stream) \
    {                                                                                  \
        check_read(buffer, size *count);                                               \
        return NEXT(name)(buffer, size, count, stream);                                \
    }

/* Reading by bytes tells how much of a last, partial item was stored. */
#define REPLACE_READ(name)                                                                               \
    REPLACE(size_t, name, void *buffer, size_t size, size_t count, FILE *stream)                         \
    {                                                                                                    \
        struct iovec part = {buffer, size * count};                                                      \
        if (part.iov_len <= heap_room(buffer))                                                           \
            return NEXT(name)(buffer, size, count, stream);                                              \
        Reception reception = reception_begin(&part, 1);                                                 \
        size_t bytes = NEXT(name)(reception.parts->iov_base, 1, part.iov_len, stream);                   \
        reception_end(reception, (ssize_t)bytes);                                                        \
        return bytes / size;                                                                             \
    }                                                                                                    \
    EXPORT(size_t, __##name##_chk, void *buffer, size_t object, size_t size, size_t count, FILE *stream) \
    {                                                                                                    \
        fortify_before(buffer, saturating_product(size, count), object);                                 \
        size_t result = replace_##name(buffer, size, count, stream);                                     \
        fortify_after(saturating_product(size, count), object);                                          \
        return result;                                                                                   \
    }

/* The fortified form aborts only once a line has really overrun the object. */
#define REPLACE_GET_LINE(name, Char)                                                                                   \
    REPLACE(Char *, name, Char *buffer, int size, FILE *stream)                                                        \
    {                                                                                                                  \
        struct iovec part = {buffer, size > 0 ? (size_t)size * sizeof(Char) : 0};                                      \
        if (part.iov_len <= heap_room(buffer))                                                                         \
            return NEXT(name)(buffer, size, stream);                                                                   \
        Reception reception = reception_begin(&part, 1);                                                               \
        Char *line = NEXT(name)(reception.parts->iov_base, size, stream);                                              \
        reception_end(reception,                                                                                       \
                      line ? (ssize_t)((bounded_length(line, (size_t)size, sizeof(Char)) + 1) * sizeof(Char)) : 0);    \
        return line ? buffer : NULL;                                                                                   \
    }                                                                                                                  \
    REPLACE(Char *, __##name##_chk, Char *buffer, size_t object, int size, FILE *stream)                               \
    {                                                                                                                  \
        size_t room = characters_in(heap_room(buffer), sizeof(Char));                                                  \
        return size > 0 && room < (size_t)size && room <= object ? replace_##name(buffer, size, stream)                \
                                                                 : NEXT(__##name##_chk)(buffer, object, size, stream); \
    }

REPLACE_PUT(fputs, char)
REPLACE_PUT(fputs_unlocked, char)
REPLACE_PUT(fputws, wchar_t)
REPLACE_PUT(fputws_unlocked, wchar_t)
REPLACE_WRITE(fwrite)
REPLACE_WRITE(fwrite_unlocked)
REPLACE_READ(fread)
REPLACE_READ(fread_unlocked)
REPLACE_GET_LINE(fgets, char)
REPLACE_GET_LINE(fgets_unlocked, char)
REPLACE_GET_LINE(fgetws, wchar_t)
