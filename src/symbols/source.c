#include "symbols/source.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"

enum { MAX_SOURCE_BYTES = 64 * MIB, MAX_SHOWN_BYTES = 100 };

static char *trimmed(const char *text)
{
    if (text_after(text, "\xef\xbb\xbf"))
        text += 3;
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    size_t shown = min_u64(length, MAX_SHOWN_BYTES);
    while (shown > 0 && shown < length && (text[shown] & 0xc0) == 0x80) /* not within a character */
        shown--;
    char *copy = length ? format_text("%.*s%s", (int)shown, text, shown < length ? "..." : "") : NULL;
    for (char *tab = copy; tab && (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return copy;
}

char *source_line(const char *path, unsigned line, uint64_t built, bool *changed)
{
    struct stat status;
    if (path[0] != '/' || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_SOURCE_BYTES)
        return NULL;
    *changed = modified_nanoseconds(&status) > built;
    FILE *file = *changed ? NULL : fopen(path, "re");
    if (!file)
        return NULL;
    AUTO_FREE char *text = NULL;
    size_t capacity = 0;
    while (line > 0 && getline(&text, &capacity, file) >= 0)
        line--;
    fclose(file);
    return line == 0 && text ? trimmed(text) : NULL;
}
