#include "base/escape.h"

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
