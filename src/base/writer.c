#include "base/writer.h"

#include <stdarg.h>

Writer writer_over(char *buffer, size_t capacity)
{
    buffer[0] = '\0';
    return (Writer){.data = buffer, .capacity = capacity};
}

void writer_truncate(Writer *writer, size_t length)
{
    writer->data[writer->length = length] = '\0';
    writer->overflowed = false;
}

void writer_char(Writer *writer, char character)
{
    if (writer->length + 1 >= writer->capacity && writer->drain)
        writer->drain(writer);
    if (writer->length + 1 >= writer->capacity) {
        writer->overflowed = true;
        return;
    }
    writer->data[writer->length++] = character;
    writer->data[writer->length] = '\0';
}

void writer_bytes(Writer *writer, const char *bytes, size_t size)
{
    size_t taken = min_u64(size, writer->capacity - writer->length - 1);
    char *end = writer->data + writer->length;
    for (size_t i = 0; i < taken; i++)
        end[i] = bytes[i];
    end[taken] = '\0';
    writer->length += taken;
    for (; taken < size && !writer->overflowed; taken++)
        writer_char(writer, bytes[taken]);
}

void writer_text(Writer *writer, const char *text)
{
    while (*text)
        writer_char(writer, *text++);
}

static void write_number(Writer *writer, uint64_t number, unsigned base, unsigned width)
{
    char digits[20];
    unsigned count = 0;
    do
        digits[count++] = "0123456789abcdef"[number % base];
    while ((number /= base) != 0);
    for (; width > count; width--)
        writer_char(writer, '0');
    while (count > 0)
        writer_char(writer, digits[--count]);
}

static void write_signed(Writer *writer, int64_t number, unsigned width)
{
    if (number < 0)
        writer_char(writer, '-');
    write_number(writer, number < 0 ? -(uint64_t)number : (uint64_t)number, 10, width);
}

void writer_format(Writer *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (; *format; format++) {
        if (*format != '%') {
            writer_char(writer, *format);
            continue;
        }
        unsigned width = 0;
        for (format++; *format >= '0' && *format <= '9'; format++)
            width = width * 10 + (unsigned)(*format - '0');
        bool wide = *format == 'l' || *format == 'z';
        format += wide;
        if (*format == 's')
            writer_text(writer, va_arg(arguments, const char *));
        else if (*format == 'c')
            writer_char(writer, (char)va_arg(arguments, int));
        else if (*format == 'd')
            write_signed(writer, wide ? va_arg(arguments, int64_t) : va_arg(arguments, int), width);
        else if (*format == 'u' || *format == 'x')
            write_number(writer, wide ? va_arg(arguments, uint64_t) : va_arg(arguments, unsigned),
                         *format == 'u' ? 10 : 16, width);
        else
            writer_char(writer, *format);
    }
    va_end(arguments);
}

void writer_grouped(Writer *writer, uint64_t number)
{
    uint64_t scale = 1;
    while (number / scale >= 1000)
        scale *= 1000;
    write_number(writer, number / scale, 10, 0);
    while ((scale /= 1000) != 0) {
        writer_char(writer, ',');
        write_number(writer, number / scale % 1000, 10, 3);
    }
}

void writer_count(Writer *writer, uint64_t count, const char *noun, const char *plural)
{
    writer_grouped(writer, count);
    writer_format(writer, " %s%s", noun, count == 1 ? "" : plural);
}

void writer_hex_bytes(Writer *writer, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        write_number(writer, bytes[i], 16, 2);
}

/* `units` ends with NULL. */
static void write_scaled(Writer *writer, uint64_t value, uint64_t step, const char *const *units)
{
    uint64_t unit = 1;
    for (; value / unit >= step && units[1]; units++)
        unit *= step;
    uint64_t tenths = value / unit * 10 + (value % unit * 10 + unit / 2) / unit;
    if (tenths < 100 && tenths % 10 != 0)
        writer_format(writer, "%lu.%lu%s", tenths / 10, tenths % 10, *units);
    else
        writer_format(writer, "%lu%s", (tenths + 5) / 10, *units);
}

void writer_size(Writer *writer, uint64_t bytes)
{
    write_scaled(writer, bytes, KIB, (const char *[]){"", "K", "M", "G", "T", NULL});
}

void writer_duration(Writer *writer, uint64_t nanoseconds)
{
    write_scaled(writer, nanoseconds, 1000, (const char *[]){"ns", "us", "ms", "s", NULL});
}
