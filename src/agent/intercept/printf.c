/* Formatted output. Each function comes in four forms: plain or fortified, with a list of arguments or a va_list. */
#define BYPASSED true

#include <stdio.h>

#include "agent/intercept/check.h"
#include "agent/intercept/format.h"
#include "agent/intercept/receive.h"

/* `parameters` and `arguments` are what comes before the format, parenthesized, each with a trailing comma. */
#define WITH_LIST(name, v_name, Char, parameters, arguments)          \
    EXPORT(int, name, UNWRAP parameters const Char *format, ...)      \
    {                                                                 \
        va_list list;                                                 \
        va_start(list, format);                                       \
        int result = replace_##v_name(UNWRAP arguments format, list); \
        va_end(list);                                                 \
        return result;                                                \
    }

#define REPLACE_PAIR(name, v_name, Char, parameters, arguments)              \
    REPLACE(int, v_name, UNWRAP parameters const Char *format, va_list list) \
    {                                                                        \
        format_check(format, sizeof(Char), list, NULL, 0);                   \
        return NEXT(v_name)(UNWRAP arguments format, list);                  \
    }                                                                        \
    WITH_LIST(name, v_name, Char, parameters, arguments)

/* For the functions whose output is not the caller's buffer. */
#define REPLACE_PRINT(name, Char, parameters, arguments)     \
    REPLACE_PAIR(name, v##name, Char, parameters, arguments) \
    REPLACE_PAIR(__##name##_chk, __v##name##_chk, Char, (UNWRAP parameters int flag, ), (UNWRAP arguments flag, ))

REPLACE_PRINT(printf, char, (), ())
REPLACE_PRINT(fprintf, char, (FILE * stream, ), (stream, ))
REPLACE_PRINT(dprintf, char, (int fd, ), (fd, ))
REPLACE_PRINT(asprintf, char, (char **output, ), (output, ))
REPLACE_PRINT(syslog, char, (int priority, ), (priority, ))
REPLACE_PRINT(wprintf, wchar_t, (), ())
REPLACE_PRINT(fwprintf, wchar_t, (FILE * stream, ), (stream, ))

DECLARE_NEXT(int, vsprintf, char *, const char *, va_list);
DECLARE_NEXT(int, vsnprintf, char *, size_t, const char *, va_list);
DECLARE_NEXT(int, __vsprintf_chk, char *, int, size_t, const char *, va_list);
DECLARE_NEXT(int, __vsnprintf_chk, char *, size_t, int, size_t, const char *, va_list);

typedef struct {
    char *buffer;
    size_t limit;
    bool unlimited; /* sprintf */
    bool fortified;
    int flag;
    size_t object;
} Output;

static int print_as_asked(Output out, const char *format, va_list list)
{
    if (out.fortified)
        return out.unlimited ? NEXT(__vsprintf_chk)(out.buffer, out.flag, out.object, format, list)
                             : NEXT(__vsnprintf_chk)(out.buffer, out.limit, out.flag, out.object, format, list);
    return out.unlimited ? NEXT(vsprintf)(out.buffer, format, list)
                         : NEXT(vsnprintf)(out.buffer, out.limit, format, list);
}

/* A call that could overrun the block is first made with the block as its limit, and usually that is all. Some programs
 * print a buffer into itself, which only the unlimited form lets them, so that is checked afterwards. */
static int print_to_buffer(Output out, const char *format, va_list list)
{
    size_t room = heap_room(out.buffer), limit = out.unlimited ? NO_LIMIT : out.limit;
    bool overlaps = format_check(format, 1, list, out.buffer, room);
    if (limit <= room)
        return print_as_asked(out, format, list);
    if (overlaps && out.unlimited) {
        int length = print_as_asked(out, format, list);
        check_within(out.buffer, length < 0 ? 0 : (size_t)length + 1, room, ACCESS_WRITE);
        return length;
    }

    Output bounded = out;
    bounded.unlimited = false;
    bounded.limit = out.fortified ? min_u64(room, out.object) : room;
    va_list copy;
    va_copy(copy, list);
    int length = print_as_asked(bounded, format, copy);
    va_end(copy);
    bool will_abort = out.fortified && !out.unlimited && out.limit > out.object;
    if (length < 0 || ((size_t)length < bounded.limit && !will_abort))
        return length;
    check_within(out.buffer, min_u64((size_t)length + 1, limit), room, ACCESS_WRITE);
    return print_as_asked(out, format, list);
}

REPLACE(int, vsprintf, char *buffer, const char *format, va_list list)
{
    return print_to_buffer((Output){.buffer = buffer, .unlimited = true}, format, list);
}

REPLACE(int, vsnprintf, char *buffer, size_t limit, const char *format, va_list list)
{
    return print_to_buffer((Output){.buffer = buffer, .limit = limit}, format, list);
}

REPLACE(int, __vsprintf_chk, char *buffer, int flag, size_t object, const char *format, va_list list)
{
    return print_to_buffer((Output){buffer, 0, true, true, flag, object}, format, list);
}

REPLACE(int, __vsnprintf_chk, char *buffer, size_t limit, int flag, size_t object, const char *format, va_list list)
{
    return print_to_buffer((Output){buffer, limit, false, true, flag, object}, format, list);
}

/* It does not tell how much it would have written, so it gets a stand-in. */
REPLACE(int, vswprintf, wchar_t *buffer, size_t limit, const wchar_t *format, va_list list)
{
    format_check(format, sizeof *format, list, NULL, 0);
    struct iovec part = {buffer, saturating_product(limit, sizeof *buffer)};
    if (part.iov_len <= heap_room(buffer))
        return NEXT(vswprintf)(buffer, limit, format, list);
    Reception reception = reception_begin(&part, 1);
    int result = NEXT(vswprintf)(reception.parts->iov_base, limit, format, list);
    size_t length = result >= 0 ? (size_t)result : bounded_length(reception.parts->iov_base, limit - 1, sizeof *buffer);
    reception_end(reception, (ssize_t)((length + 1) * sizeof *buffer));
    return result;
}

REPLACE(int, __vswprintf_chk, wchar_t *buffer, size_t limit, int flag, size_t object, const wchar_t *format,
        va_list list)
{
    if (limit <= characters_in(heap_room(buffer), sizeof *buffer)) {
        format_check(format, sizeof *format, list, NULL, 0);
        return NEXT(__vswprintf_chk)(buffer, limit, flag, object, format, list);
    }
    int result = replace_vswprintf(buffer, limit, format, list);
    fortify_after(limit, object);
    return result;
}

WITH_LIST(sprintf, vsprintf, char, (char *buffer, ), (buffer, ))
WITH_LIST(snprintf, vsnprintf, char, (char *buffer, size_t limit, ), (buffer, limit, ))
WITH_LIST(swprintf, vswprintf, wchar_t, (wchar_t * buffer, size_t limit, ), (buffer, limit, ))
WITH_LIST(__sprintf_chk, __vsprintf_chk, char, (char *buffer, int flag, size_t object, ), (buffer, flag, object, ))
WITH_LIST(__snprintf_chk, __vsnprintf_chk, char, (char *buffer, size_t limit, int flag, size_t object, ),
          (buffer, limit, flag, object, ))
WITH_LIST(__swprintf_chk, __vswprintf_chk, wchar_t, (wchar_t * buffer, size_t limit, int flag, size_t object, ),
          (buffer, limit, flag, object, ))
