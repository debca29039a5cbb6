#include "base/escape.h"

#include "base/text.h"

enum { RAW_BYTE_BASE = 0xef00, INVALID = -1 };

int32_t utf8_decode(const char *text, size_t *length)
{
    const uint8_t *bytes = (const uint8_t *)text;
    *length = 1;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return INVALID;
    size_t count = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    int32_t code = bytes[0] & (0x7f >> count);
    for (size_t i = 1; i < count; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return INVALID;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    static const int32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (code < smallest[count] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return INVALID;
    *length = count;
    return code;
}

static bool steers_terminal(int32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static bool stands_for_byte(int32_t code)
{
    return code >= RAW_BYTE_BASE + 0x80 && code <= RAW_BYTE_BASE + 0xff;
}

static size_t printable_ascii_length(const char *text)
{
    size_t length = 0;
    while (text[length] >= ' ' && text[length] <= '~')
        length++;
    return length;
}

void escape_terminal(Writer *writer, const char *text)
{
    for (size_t length; *text; text += length) {
        if ((length = printable_ascii_length(text)) > 0 || !steers_terminal(utf8_decode(text, &length)))
            writer_bytes(writer, text, length);
        else
            for (size_t i = 0; i < length; i++)
                writer_format(writer, "\\x%02x", (uint8_t)text[i]);
    }
}

void escape_invalid_utf8(Writer *writer, const char *text)
{
    for (size_t length; *text; text += length) {
        if (utf8_decode(text, &length) == INVALID)
            writer_text(writer, "\xef\xbf\xbd");
        else
            writer_bytes(writer, text, length);
    }
}

void escape_json(Writer *writer, const char *text)
{
    writer_char(writer, '"');
    for (size_t length; *text; text += length) {
        int32_t code = utf8_decode(text, &length);
        if (code == INVALID || stands_for_byte(code))
            for (size_t i = 0; i < length; i++)
                writer_format(writer, "\\u%04x", RAW_BYTE_BASE + (uint8_t)text[i]);
        else if (code == '"' || code == '\\')
            writer_format(writer, "\\%c", code);
        else if (steers_terminal(code))
            writer_format(writer, "\\u%04x", (unsigned)code);
        else
            writer_bytes(writer, text, length);
    }
    writer_char(writer, '"');
}

void unescape_json_bytes(char *text)
{
    char *out = text;
    for (size_t length; *text; text += length) {
        int32_t code = utf8_decode(text, &length);
        if (stands_for_byte(code))
            *out++ = (char)(code - RAW_BYTE_BASE);
        else
            for (size_t i = 0; i < length; i++)
                *out++ = text[i];
    }
    *out = '\0';
}

static bool is_plain_in_shell(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '+' && c <= ':') || c == '_' || c == '=';
}

void escape_shell(Writer *writer, const char *text)
{
    const char *scan = text;
    while (is_plain_in_shell(*scan))
        scan++;
    if (*text && !*scan) {
        writer_text(writer, text);
        return;
    }
    writer_char(writer, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            writer_text(writer, "'\\''");
        else
            writer_char(writer, *text);
    }
    writer_char(writer, '\'');
}

size_t utf8_encode(uint32_t code, char *out)
{
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length; i-- > 1; code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(length == 1 ? code : code | 0xf00 >> length);
    return length;
}

bool writer_saved_text(Writer *writer, const char *bytes, size_t size)
{
    const uint8_t *at = (const uint8_t *)bytes, *end = at + size;
    bool is_big = size >= 2 && (at[0] == 0 || (at[0] == 0xfe && at[1] == 0xff));
    bool is_wide = is_big || (size >= 2 && (at[1] == 0 || (at[0] == 0xff && at[1] == 0xfe)));
    at += size >= 3 && at[0] == 0xef && at[1] == 0xbb && at[2] == 0xbf ? 3 : 0;
    for (uint32_t high = 0; at + is_wide < end; at += 1 + is_wide) {
        uint32_t code = is_wide ? (uint32_t)at[is_big] | (uint32_t)at[!is_big] << 8 : *at;
        char encoded[4] = {(char)code};
        if (code == 0)
            return false;
        if (code >> 10 == 0xdc00 >> 10)
            code = 0x10000 + ((high & 0x3ff) << 10) + (code & 0x3ff);
        high = code;
        if (code != 0xfeff && code >> 10 != 0xd800 >> 10)
            writer_bytes(writer, encoded, is_wide ? utf8_encode(code, encoded) : 1);
    }
    return true;
}

void mend_no_break_spaces(char *text)
{
    bool spares_paths = false, in_path = false;
    for (const char *at = text; *at; at++)
        spares_paths |= *at == ' ' || *at == '"';
    char *out = text;
    for (const char *in = text; *in; out++) {
        const char *rest = text_after(in, NO_BREAK_SPACE);
        bool is_blank = rest && !(in_path && spares_paths && (uint8_t)*rest > ' ');
        *out = (char)(is_blank ? ' ' : *in);
        in = is_blank ? rest : in + 1;
        in_path = *out == '/' || (in_path && (uint8_t)*out > ' ');
    }
    *out = '\0';
}
