#include "diagnose/suppressions.h"

#include <ctype.h>

#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/lines.h"
#include "base/text.h"

enum {
    MAX_FILE_BYTES = 16 * MIB,
    MAX_SUPPRESSIONS = 100000,
    MAX_PATTERNS = 500,
    ALL_CLASSES = (1 << LEAK_CLASS_COUNT) - 1
};

enum {
    BAD_ACCESSES =
        1 << KIND_HEAP_OVERFLOW | 1 << KIND_HEAP_UNDERFLOW | 1 << KIND_USE_AFTER_FREE | 1 << KIND_INVALID_ACCESS,
    BAD_FREES = 1 << KIND_DOUBLE_FREE | 1 << KIND_INVALID_FREE | 1 << KIND_MISMATCHED_FREE,
    BAD_ORDERS = 1 << KIND_LOCK_ORDER | 1 << KIND_DEADLOCK,
};

typedef struct {
    const char *path;
    LineReader *lines;
    size_t line;
    Error *error; /* why the file could not be read to its end */
} Reader;

/* The next line that says something, or NULL. Valgrind's own messages, which begin "==PID==", say nothing. */
static char *next_line(Reader *reader)
{
    for (Line raw; !reader->error && line_reader_next(reader->lines, &raw);) {
        reader->line = raw.number;
        if (line_reader_consumed(reader->lines) > MAX_FILE_BYTES)
            reader->error =
                error_create(0, "%s is larger than 16M, the most that a suppressions file may be", reader->path);
        else if (strlen(raw.text) < raw.length)
            reader->error = error_create(0, "%s is not plain text", reader->path);
        mend_no_break_spaces(raw.text);
        char *line = trim(raw.text);
        if (!reader->error && *line && *line != '#' &&
            !((text_after(line, "==") || text_after(line, "--")) && isdigit((unsigned char)line[2])))
            return line;
    }
    return NULL;
}

static Error *bad_line(const Reader *reader, const char *expected, const char *line)
{
    return line ? error_create(0, "%s:%zu: expected %s, not '%.200s'", reader->path, reader->line, expected, line)
                : error_create(0, "%s:%zu: expected %s, but the file ends", reader->path, reader->line, expected);
}

/* What follows "KEY:", in any letter case, or NULL. */
static char *value_after(char *line, const char *key)
{
    size_t length = strlen(key);
    if (strncasecmp(line, key, length) != 0)
        return NULL;
    char *colon = line + length + strspn(line + length, " \t");
    return *colon == ':' ? trim(colon + 1) : NULL;
}

static void add_pattern(Suppression *suppression, PatternType type, const char *text)
{
    FramePattern *pattern = VECTOR_ADD(&suppression->frames);
    *pattern = (FramePattern){.type = type, .text = copy_text(text)};
    if (type == PATTERN_FUNCTION)
        pattern->text[strcspn(pattern->text, "@")] = '\0'; /* frames have no symbol versions */
    char *colon = type == PATTERN_SOURCE ? strrchr(pattern->text, ':') : NULL;
    uint64_t line;
    const char *end = colon ? text_number(colon + 1, 10, &line) : NULL;
    if (end && !*end) {
        *colon = '\0';
        pattern->line = line;
    }
}

static Error *read_sanitizer_line(const Reader *reader, char *line, Suppression *suppression)
{
    static const struct {
        const char *key;
        unsigned kinds; /* none: it is about what we do not check */
        PatternType type;
    } keys[] = {{"leak", 1 << KIND_LEAK, PATTERN_ANYWHERE},
                {"interceptor_name", BAD_ACCESSES, PATTERN_INNERMOST},
                {"interceptor_via_fun", BAD_ACCESSES, PATTERN_ANYWHERE},
                {"interceptor_via_lib", BAD_ACCESSES, PATTERN_ANYWHERE},
                {"deadlock", BAD_ORDERS, PATTERN_ANYWHERE},
                {"mutex", 1 << KIND_LOCK_MISUSE, PATTERN_ANYWHERE},
                {"race", 0, PATTERN_ANYWHERE},
                {"race_top", 0, PATTERN_ANYWHERE},
                {"thread", 0, PATTERN_ANYWHERE},
                {"signal", 0, PATTERN_ANYWHERE},
                {"called_from_lib", 0, PATTERN_ANYWHERE},
                {"odr_violation", 0, PATTERN_ANYWHERE}};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *value = value_after(line, keys[i].key);
        if (value && *value) {
            suppression->kinds = keys[i].kinds;
            add_pattern(suppression, keys[i].type, value);
            return NULL;
        }
    }
    for (Kind kind = 0; kind_names[kind]; kind++) {
        const char *value = value_after(line, kind_names[kind]);
        if (value && *value) {
            suppression->kinds = 1U << kind;
            add_pattern(suppression, PATTERN_ANYWHERE, value);
            return NULL;
        }
    }
    return bad_line(reader, "'{' or 'leak:PATTERN'", line);
}

static bool list_has(const char *list, const char *end, const char *word)
{
    for (; list < end; list += strcspn(list, ",:") + 1) {
        list += strspn(list, " \t");
        if (strcspn(list, ",: \t") == strlen(word) && strncasecmp(list, word, strlen(word)) == 0)
            return true;
    }
    return false;
}

static unsigned kinds_of_helgrind(const char *name)
{
    return strcasecmp(name, "LockOrder") == 0                                     ? BAD_ORDERS
           : text_after_any_case(name, "Unlock") || strcasecmp(name, "Misc") == 0 ? 1 << KIND_LOCK_MISUSE
                                                                                  : 0;
}

static unsigned own_kind(const char *name)
{
    for (Kind kind = 0; kind_names[kind]; kind++)
        if (strcasecmp(name, kind_names[kind]) == 0)
            return 1U << kind;
    return 0;
}

/* "TOOLS:KIND". Sets `*foreign` if the rest of it follows another tool's rules. */
static bool read_kind(char *line, Suppression *suppression, bool *foreign, bool *has_extra_line)
{
    static const struct {
        const char *prefix;
        unsigned kinds;
        bool has_extra_line;
    } kinds[] = {{"Leak", 1 << KIND_LEAK, false},
                 {"Addr", BAD_ACCESSES, false},
                 {"Free", BAD_FREES, false},
                 {"Param", BAD_ACCESSES, true},
                 {"Cond", 0, false},
                 {"Value", 0, false},
                 {"Overlap", 0, false},
                 {"Jump", 0, false},
                 {"User", 0, false},
                 {"CoreMem", 0, false},
                 {"Mempool", 0, false},
                 {"FishyValue", 0, true},
                 {"ReallocZero", 0, false},
                 {"BadAlign", 0, false},
                 {"BadSize", 0, false},
                 {"SizeMismatch", 1 << KIND_MISMATCHED_FREE, false},
                 {"AlignMismatch", 0, false}};
    char *colon = strchr(line, ':');
    if (!colon || value_after(line, "fun") || value_after(line, "obj"))
        return false;
    const char *name = trim(colon + 1);
    if (list_has(line, colon, "inquest"))
        return (suppression->kinds = own_kind(name)) != 0;
    if (list_has(line, colon, "Helgrind") && (suppression->kinds = kinds_of_helgrind(name)))
        return true;
    *foreign = !list_has(line, colon, "Memcheck");
    for (size_t i = 0; !*foreign && i < COUNT_OF(kinds); i++) {
        size_t length = strlen(kinds[i].prefix);
        if (strncasecmp(name, kinds[i].prefix, length) == 0 && !name[length + strspn(name + length, "0123456789")]) {
            suppression->kinds = kinds[i].kinds;
            *has_extra_line = kinds[i].has_extra_line;
            return true;
        }
    }
    return *foreign;
}

/* What Valgrind calls possibly lost has an interior pointer, which keeps a block reachable here. */
static bool read_leak_kinds(char *list, unsigned *classes)
{
    static const struct {
        const char *name;
        unsigned classes;
    } names[] = {{"definite", 1 << LEAK_DIRECT},
                 {"indirect", 1 << LEAK_INDIRECT},
                 {"possible", 1 << LEAK_REACHABLE},
                 {"reachable", 1 << LEAK_REACHABLE},
                 {"all", ALL_CLASSES},
                 {"none", 0}};
    *classes = 0;
    for (const char *word; (word = strsep(&list, ", \t"));) {
        size_t i = 0;
        while (i < COUNT_OF(names) && strcasecmp(word, names[i].name) != 0)
            i++;
        if (*word && i == COUNT_OF(names))
            return false;
        *classes |= *word ? names[i].classes : 0;
    }
    return true;
}

static Error *read_valgrind_line(const Reader *reader, char *line, Suppression *suppression)
{
    static const char *const keys[] = {[PATTERN_FUNCTION] = "fun", [PATTERN_OBJECT] = "obj", [PATTERN_SOURCE] = "src"};
    char *value = value_after(line, "match-leak-kinds");
    if (value) {
        AUTO_FREE char *list = copy_text(value);
        return read_leak_kinds(list, &suppression->leak_classes)
                   ? NULL
                   : bad_line(reader, "definite, indirect, possible, reachable, all or none", value);
    }
    if (suppression->frames.count == MAX_PATTERNS)
        return bad_line(reader, "'}' after 500 frames", line);
    PatternType type = PATTERN_FUNCTION;
    while (type < COUNT_OF(keys) && !(value = value_after(line, keys[type])))
        type++;
    if (value ? !*value : !text_equal(line, "..."))
        return bad_line(reader, "'fun:NAME', 'obj:PATH', 'src:FILE', '...' or '}'", line);
    add_pattern(suppression, value ? type : PATTERN_ANY_FRAMES, value);
    return NULL;
}

static Error *read_valgrind_entry(Reader *reader, Suppression *suppression)
{
    char *line = next_line(reader);
    if (!line || text_equal(line, "}"))
        return bad_line(reader, "the suppression's name", line);
    bool foreign = false, has_extra_line = false;
    if (!(line = next_line(reader)) || !read_kind(line, suppression, &foreign, &has_extra_line))
        return bad_line(reader, "a kind such as 'Memcheck:Leak' after the name", line);
    if (has_extra_line)
        next_line(reader);
    while ((line = next_line(reader)) && !text_equal(line, "}")) {
        Error *error = foreign ? NULL : read_valgrind_line(reader, line, suppression);
        if (error)
            return error;
    }
    return !line                                  ? bad_line(reader, "'}'", NULL)
           : foreign || suppression->frames.count ? NULL
                                                  : bad_line(reader, "a frame", line);
}

Error *suppressions_read(Suppressions *suppressions, const char *path)
{
    CLEANUP(line_reader_close) LineReader *lines;
    Error *error = line_reader_open(path, &lines);
    Reader reader = {.path = path, .lines = lines};
    for (char *line; !error && (line = next_line(&reader));) {
        Suppression *suppression = VECTOR_ADD(suppressions);
        suppression->leak_classes = ALL_CLASSES;
        error = text_equal(line, "{") ? read_valgrind_entry(&reader, suppression)
                                      : read_sanitizer_line(&reader, line, suppression);
        suppressions->count -= suppression->frames.count == 0; /* it is for another tool, or is wrong */
        if (!error && suppressions->count > MAX_SUPPRESSIONS)
            error = error_create(0, "%s:%zu: there may be at most 100,000 suppressions", path, reader.line);
    }
    Error *cause = reader.error || !lines ? reader.error : line_reader_error(lines);
    if (cause)
        error_destroy(error);
    return cause ? cause : error;
}

void suppressions_deinit(Suppressions *suppressions)
{
    VECTOR_EACH (suppression, suppressions) {
        VECTOR_EACH (pattern, &suppression->frames)
            free(pattern->text);
        free(suppression->frames.items);
    }
    free(suppressions->items);
}
