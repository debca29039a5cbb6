#include "layout/config.h"

#include <errno.h>
#include <string.h>

#include "base/escape.h"
#include "base/system.h"
#include "base/text.h"

enum { MAX_LINE_BYTES = 8 * KIB };

typedef struct {
    Writer plain;
    Options section; /* all that has been said for it so far */
    Options common;
    bool has_heading;
    bool launcher;
    Writer *error;
} Loader;

static bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

static char *skip_blanks(char *text)
{
    while (is_blank(*text))
        text++;
    return text;
}

static char *cut_line(char **text)
{
    char *line = *text, *end = line;
    while (*end && *end != '\n' && *end != '\r')
        end++;
    *text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    return line;
}

static bool refuse(Loader *loader, const char *reason)
{
    writer_text(loader->error, reason);
    return false;
}

static bool load_heading(Loader *loader, char *line)
{
    char *glob = skip_blanks(line + 1), *end = glob;
    while (*end && *end != ']')
        end++;
    const char *rest = *end ? skip_blanks(end + 1) : "]";
    while (end > glob && is_blank(end[-1]))
        end--;
    if (end == glob || (*rest && *rest != '#' && *rest != ';'))
        return refuse(loader, "a heading is a program's name or path in brackets, with * and ? as wildcards");
    *end = '\0';
    writer_format(&loader->plain, "[%s]\n", glob);
    if (!loader->has_heading)
        loader->common = loader->section;
    loader->section = loader->common;
    loader->has_heading = true;
    return true;
}

static const Option *option_named(const char *name)
{
    const Option *option = option_table;
    while (option->help && !text_equal(option->name, name))
        option++;
    return option->help ? option : NULL;
}

static bool is_allowed(Loader *loader, const Option *option)
{
    bool is_of_run = option->needs_launcher || text_equal(option->name, "quiet") ||
                     (loader->launcher && text_equal(option->name, "leak-limit"));
    const char *reason = text_after(option->name, "config")            ? "cannot be in such a file"
                         : option->needs_launcher && !loader->launcher ? "needs the launcher; use inquest run"
                         : is_of_run && loader->has_heading ? "holds for the whole run; put it before the first heading"
                                                            : NULL;
    if (reason)
        writer_format(loader->error, "--%s %s", option->name, reason);
    return !reason;
}

/* A program may be in another directory by the time that it needs these. */
static void write_plain(Loader *loader, const Option *option, const char *value)
{
    static char path[2 * MAX_LINE_BYTES];
    Writer writer = WRITER_OVER(path);
    if (value && (text_equal(option->name, "log") || text_equal(option->name, "out")))
        system_absolute_path(&writer, value);
    writer_format(&loader->plain, "--%s%s", option->name, value ? "=" : "");
    if (value)
        escape_shell(&loader->plain, writer.length ? path : value);
    writer_char(&loader->plain, '\n');
}

/* "--name=VALUE", "--name VALUE" or "name = VALUE". */
static bool load_option(Loader *loader, char *line)
{
    char name[64];
    Writer writer = WRITER_OVER(name);
    writer_text(&writer, "--");
    for (line += text_after(line, "--") ? 2 : 0; *line && *line != '=' && !is_blank(*line); line++)
        writer_char(&writer, ascii_lower(*line));
    const Option *option = option_named(name + 2);
    if (!option) {
        writer_format(loader->error, "unknown option '%s'", name);
        return false;
    }
    line = skip_blanks(line);
    line = skip_blanks(line + (*line == '='));
    bool unclosed = false;
    char *value = *line == '#' ? NULL : option_next_word(&line, &unclosed);
    line = skip_blanks(line);
    if (unclosed || (*line && *line != '#'))
        return refuse(loader, unclosed ? "a quotation mark is not closed"
                                       : "a line holds one option; put a value with spaces in quotation marks");
    if (value && option->type == OPTION_FLAG) {
        writer_format(loader->error, "%s takes no value", name);
        return false;
    }
    OptionParser parser = {option_table, &loader->section, loader->section.given, loader->error, NULL};
    if (!is_allowed(loader, option) || !option_parse(&parser, (char *[]){name, value, NULL}))
        return false;
    loader->section.given = parser.given;
    write_plain(loader, option, value);
    Options implied = loader->section;
    return !implied.production || options_apply_production(&implied, false, loader->error);
}

static bool load_lines(Loader *loader, const char *source, char *text)
{
    size_t start = loader->error->length;
    for (size_t number = 1; *text; number++) {
        char *line = skip_blanks(cut_line(&text));
        writer_format(loader->error, "%s:%zu: ", source, number);
        if (text - line > MAX_LINE_BYTES)
            return refuse(loader, "the line is longer than 8K");
        if (*line && *line != '#' && *line != ';' && !(*line == '[' ? load_heading : load_option)(loader, line))
            return false;
        if (loader->plain.overflowed)
            return refuse(loader, "there is more than 16K of options");
        writer_truncate(loader->error, start);
    }
    return true;
}

bool config_load(Options *options, bool launcher, Writer *error)
{
    static char file[MAX_CONFIG_FILE_BYTES + 2], text[3 * sizeof file / 2], plain[MAX_CONFIG_BYTES];
    static Loader loader;
    if (!options->config && !options->config_text)
        return true;
    const char *source = options->config ? options->config : "--config-text";
    long size = options->config ? system_read_file(source, file, sizeof file) : (long)strlen(options->config_text);
    Writer decoded = WRITER_OVER(text);
    if (size < 0 || size > MAX_CONFIG_FILE_BYTES ||
        !writer_saved_text(&decoded, options->config ? file : options->config_text, (size_t)size)) {
        writer_format(error, "cannot read %s: %s", source,
                      size < 0                       ? strerrordesc_np((int)-size)
                      : size > MAX_CONFIG_FILE_BYTES ? "it is longer than 256K"
                                                     : "it is not text");
        return false;
    }
    loader = (Loader){WRITER_OVER(plain), *options, .launcher = launcher, .error = error};
    if (!load_lines(&loader, source, text))
        return false;
    options->config = NULL;
    options->config_text = *plain ? plain : NULL;
    return true;
}

static bool names_program(const char *glob, const char *path)
{
    return path && glob_matches(glob, path_basename(glob) == glob ? path_basename(path) : path);
}

void config_apply(Options *options, const char *program, const char *invoked, char storage[MAX_CONFIG_BYTES])
{
    char ignored[8];
    Writer copy = writer_over(storage, MAX_CONFIG_BYTES), error = WRITER_OVER(ignored);
    writer_text(&copy, options->config_text ? options->config_text : "");
    uint64_t typed = options->given & ~options->configured;
    for (bool applies = !program; *storage;) {
        char *line = cut_line(&storage);
        if (*line == '[') {
            line[strlen(line) - 1] = '\0';
            applies = names_program(line + 1, program) || names_program(line + 1, invoked);
        } else if (applies) {
            char *words[] = {option_next_word(&line, &(bool){false}), NULL};
            Options changed = *options;
            OptionParser parser = {option_table, &changed, 0, &error, NULL};
            if (!option_parse(&parser, words) || (parser.given & typed))
                continue;
            *options = changed;
            options->given |= parser.given;
            options->configured |= parser.given;
        }
    }
}
