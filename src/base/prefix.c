#include "base/prefix.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/scan.h"

typedef struct {
    const char *start;
    size_t length;
    bool varies;
} Word;

static size_t word_length(const char *at)
{
    return strcspn(at, " \t");
}

static bool is_digit(char character)
{
    return isdigit((unsigned char)character);
}

/* "12:30:05", "12-25", "2026-12-25T12:30:05.1Z", "[17.5]", "time=12:30:05", but no IP address. */
static bool is_time(const char *at, size_t length)
{
    size_t colons = 0, dots = 0, dashes = 0;
    for (size_t i = 1; i + 1 < length; i++) {
        bool joins = is_digit(at[i - 1]) && is_digit(at[i + 1]);
        colons += joins && at[i] == ':';
        dots += joins && at[i] == '.';
        dashes += joins && (at[i] == '-' || at[i] == '/');
    }
    bool only_figures = strspn(at, "0123456789:.,+-/TZ[]()<>") >= length;
    return colons >= 2 || (only_figures && dots < 3 && colons + dots + dashes > 0);
}

static bool is_month(const char *at, size_t length)
{
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    for (const char *month = months; length == 3 && *month; month += 3)
        if (memcmp(at, month, 3) == 0)
            return true;
    return false;
}

/* "Dec 25", and the kernel's padded "[   17.5]", count as one word. logcat's "E/TAG" loses its level. */
static Word next_word(const char *at)
{
    at = scan_blanks(at);
    size_t length = word_length(at);
    const char *next = scan_blanks(at + length);
    size_t next_length = word_length(next);
    if ((is_month(at, length) && is_digit(*next)) ||
        (length > 0 && at[length - 1] == '[' && is_time(next, next_length)))
        return (Word){at, (size_t)(next - at) + next_length, true};
    bool has_level = isupper((unsigned char)at[0]);
    if (has_level && at[1] == '/')
        return (Word){at + 1, length - 1, false};
    return (Word){at, length, (has_level && length == 1) || is_time(at, length)};
}

char *prefix_key(const char *line, size_t prefix_length)
{
    AUTO_FREE char *prefix = copy_text_prefix(line, prefix_length);
    char *key = allocate(prefix_length + 2, 1), *end = key;
    for (Word word = next_word(prefix); word.length > 0; word = next_word(word.start + word.length)) {
        if (!word.varies) {
            end = mempcpy(end, word.start, word.length);
            *end++ = ' ';
        }
    }
    return key;
}

const char *prefix_skip(const char *line, const char *key)
{
    for (;;) {
        Word word = next_word(line);
        if (!word.varies && !*key)
            return scan_blanks(line);
        if (!word.varies && (word.length == 0 || strncmp(key, word.start, word.length) != 0 || key[word.length] != ' '))
            return NULL;
        key += word.varies ? 0 : word.length + 1;
        line = word.start + word.length;
    }
}
