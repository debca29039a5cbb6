/* Strings and constants, as text. */
#include "code/referent_parts.h"

#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "values/scalars.h"

enum { FIRST_READ = 256, MAX_CONSTANT_BYTES = 64, LEAST_TEXT = 4 };

static bool is_text(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] == 0x7f || ((uint8_t)text[i] < ' ' && !(text[i] && strchr("\t\n\r\033", text[i]))))
            return false;
    AUTO_FREE char *own = copy_text_prefix(text, length), *valid = allocate(3 * length + 1, 1);
    Writer writer = writer_over(valid, 3 * length + 1);
    escape_invalid_utf8(&writer, own);
    return length > 0 && writer.length == length;
}

char *c_string_at(const Scene *scene, Address address)
{
    for (size_t size = FIRST_READ; size <= MAX_LITERAL_BYTES; size *= 16) {
        AUTO_FREE char *text = allocate(size, 1);
        size_t got = code_read(scene, address, text, size), length = strnlen(text, got);
        if (length < got)
            return is_text(text, length) ? copy_text(text) : NULL;
    }
    return NULL;
}

static char *quoted_text(const char *text, size_t most)
{
    static const char special[] = "\"\\\n\t\r", letters[] = "\"\\ntr";
    size_t length = strnlen(text, most);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    size_t capacity = 2 * length + sizeof "\"\"...";
    Writer writer = writer_over(allocate(capacity, 1), capacity);
    writer_char(&writer, '"');
    for (size_t i = 0; i < length; i++) {
        const char *found = strchr(special, text[i]);
        writer_format(&writer, "%s%c", found ? "\\" : "", found ? letters[found - special] : text[i]);
    }
    writer_text(&writer, text[length] ? "\"..." : "\"");
    return writer.data;
}

char *name_with_offset(char *name, uint64_t offset)
{
    char *whole = name && offset ? format_text("%s+0x%lx", name, offset) : copy_text(name);
    free(name);
    return whole;
}

static double float_in(const char *bytes, size_t width)
{
    union {
        float single;
        double twice;
    } number = {.twice = 0};
    memcpy(&number, bytes, width);
    return width == sizeof(float) ? number.single : number.twice;
}

/* Compilers move any data with the instructions for vectors of floats, so only a single number is taken for one. */
Referent constant_referent(const Scene *scene, const Reference *reference)
{
    char bytes[MAX_CONSTANT_BYTES + 1] = "", text[8 * MAX_CONSTANT_BYTES];
    size_t size = min_u64(reference->width, MAX_CONSTANT_BYTES);
    if (!size || code_read(scene, reference->address, bytes, size) != size)
        return (Referent){REFERENT_UNKNOWN, .address = reference->address};
    Writer writer = WRITER_OVER(text);
    if (reference->float_width == size)
        write_float(&writer, float_in(bytes, size), size);
    for (size_t at = 0; at < size && reference->float_width != size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, min_u64(sizeof word, size - at));
        writer_format(&writer, "%s0x%lx", at ? " " : "", word);
    }
    bool is_readable = reference->float_width != size && size >= LEAST_TEXT && is_text(bytes, size - !bytes[size - 1]);
    AUTO_FREE char *quoted = is_readable ? quoted_text(bytes, size) : NULL;
    return (Referent){REFERENT_CONSTANT, .text = format_text("%s%s%s", text, quoted ? " " : "", quoted ? quoted : ""),
                      .address = reference->address};
}

char *referent_value(const Referent *referent, size_t most)
{
    return !referent->text || referent->kind == REFERENT_CONSTANT ? copy_text(referent->text)
                                                                  : quoted_text(referent->text, most);
}
