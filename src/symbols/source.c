#include "symbols/source.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"

enum { MAX_SOURCE_BYTES = 64 * MIB, MAX_SHOWN_BYTES = 100 };

typedef struct SourceText {
    char *text;
    VECTOR(const char *) lines;
} SourceText;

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

void source_files_deinit(SourceFiles *files)
{
    VECTOR_EACH (file, &files->files) {
        free(file->text);
        free(file->lines.items);
    }
    free(files->files.items);
    index_deinit(&files->by_version);
}

static void read_lines(SourceText *file, const char *path, size_t size)
{
    file->text = allocate(size + 1, 1);
    long length = system_read_file(path, file->text, size + 1);
    char *end = file->text + (length > 0 ? length : 0);
    for (char *line = file->text; line < end;) {
        *VECTOR_ADD(&file->lines) = line;
        char *ending = memchr(line, '\n', (size_t)(end - line));
        if (!ending)
            break;
        *ending = '\0';
        line = ending + 1;
    }
}

char *source_line(SourceFiles *files, const char *path, unsigned line, uint64_t built, bool *changed)
{
    struct stat status;
    if (path[0] != '/' || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_SOURCE_BYTES)
        return NULL;
    *changed = modified_nanoseconds(&status) > built;
    if (*changed)
        return NULL;
    uint64_t version = hash_word(hash_word(hash_word(0, status.st_dev), status.st_ino), modified_nanoseconds(&status));
    size_t place = index_intern(&files->by_version, version, files->files.count);
    if (place == files->files.count)
        read_lines(VECTOR_ADD(&files->files), path, (size_t)status.st_size);
    const SourceText *file = &files->files.items[place];
    return line > 0 && line <= file->lines.count ? trimmed(file->lines.items[line - 1]) : NULL;
}
