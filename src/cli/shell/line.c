#include "cli/shell/line.h"

#include <ctype.h>
#include <string.h>

#include "base/lines.h"
#include "base/text.h"
#include "cli/shell/table.h"

/* WinDbg's "~", "~3s", "~*k", "~*e COMMAND" and "~3e COMMAND". */
static char *without_tilde(const char *line)
{
    if (*line != '~')
        return copy_text(line);
    int length = line[1] == '*' ? 1 : (int)strspn(line + 1, "0123456789");
    const char *rest = line + 1 + length;
    if (length == 0)
        return format_text("threads%s", rest);
    if (line[1] != '*' && (!*rest || (ascii_lower(*rest) == 's' && !rest[1])))
        return format_text("thread %.*s", length, line + 1);
    return format_text("each %.*s %s", length, line + 1,
                       ascii_lower(*rest) == 'e' && (!rest[1] || rest[1] == ' ' || rest[1] == '!') ? rest + 1 : rest);
}

/* An expression may have a lone quote, so that is an error only where words are used. */
Error *shell_parse(const char *line, Request *request, void **storage)
{
    AUTO_FREE char *plain = without_tilde(line + strspn(line, " \t"));
    size_t size = strlen(plain) + 1, slots = size + 2; /* room for the words twice */
    char **words = *storage = allocate(slots * sizeof *words + 2 * size, 1);
    char *text = memcpy(words + slots, plain, size), *split = memcpy(text + size, plain, size);
    size_t length = strcspn(text, " \t/");
    split[length] = '\0';
    *request = (Request){.text = trim(text + length), .words = words};
    Error *error = shell_find_command(split, &request->command);
    split[length] = plain[length];
    bool unclosed = false;
    for (split += length; (words[request->count] = option_next_word(&split, &unclosed));)
        request->count++;
    if (!error && unclosed && !strstr(request->command->usage, "EXPRESSION"))
        error = error_create(0, "a quotation mark is not closed");
    return error;
}

const char *request_after_first_word(const Request *request)
{
    return request->text + strcspn(request->text, " \t");
}

/* That of `each` is the one that it repeats. */
static bool takes_expression(const char *line, bool may_repeat)
{
    AUTO_FREE void *storage = NULL;
    Request request = {0};
    error_destroy(shell_parse(line, &request, &storage));
    if (request.command && may_repeat && text_equal(request.command->names, "each"))
        return takes_expression(request_after_first_word(&request), false);
    return request.command && strstr(request.command->usage, "EXPRESSION");
}

/* Not within quotes, brackets or the angles of a template or of a name that C# has made up, and not part of "->", ">="
 * or "||". */
static char *find_redirection(char *line, bool is_expression)
{
    char quote = 0;
    int depth = 0, angles = 0;
    const char *last_closer = strrchr(line, '>');
    for (char *at = line, before = ' '; *at; before = *at++) {
        if (quote || *at == '"' || *at == '\'' || *at == '\\') {
            quote = (char)(*at == '\\' ? quote : !quote ? *at : *at == quote ? 0 : quote);
            at += *at == '\\' && at[1];
            continue;
        }
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        bool closes = *at == '>' && angles > 0 && before != '-';
        angles += (*at == '<' && (isalnum((uint8_t)before) || strchr(angles ? "_.+<" : "_.+", before)) && last_closer &&
                   at < last_closer) -
                  closes;
        bool is_pipe = *at == '|' && at[1] != '|' && before != '|',
             is_file = *at == '>' && !closes && before != '-' && at[1] != '=';
        if ((is_pipe || is_file) && depth <= 0 && (!is_expression || before == ' '))
            return at;
    }
    return NULL;
}

Redirection shell_cut_redirection(char *line)
{
    char *mark = find_redirection(line, takes_expression(line, true));
    if (!mark)
        return (Redirection){REDIRECT_NONE, NULL};
    RedirectionKind kind = *mark == '|' ? REDIRECT_PIPE : mark[1] == '>' ? REDIRECT_APPEND : REDIRECT_FILE;
    *mark = '\0';
    return (Redirection){kind, trim(mark + 1 + (kind == REDIRECT_APPEND))};
}
