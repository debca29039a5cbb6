#include "symbols/demangle.h"

#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares it again, differently */
#include <demangle.h>

#include "base/memory.h"
#include "base/text.h"

bool is_mangled(const char *symbol)
{
    return text_after(symbol, "_Z") || text_after(symbol, "_R");
}

char *demangle(const char *symbol)
{
    /* A suffix such as .cold or .isra.0 marks a piece or a copy of the function that the compiler made. */
    AUTO_FREE char *name = copy_text_prefix(symbol, strcspn(symbol, "@"));
    char *readable = is_mangled(name) ? cplus_demangle(name, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO) : NULL;
    if (!readable)
        return copy_text(name);
    char *suffix = strstr(readable, " [clone ");
    if (suffix)
        *suffix = '\0';
    return readable;
}

void name_frame(Frame *frame, const char *symbol)
{
    static const char *const operators[][2] = {{"operator new", "_Znwm"},
                                               {"operator new[]", "_Znam"},
                                               {"operator delete", "_ZdlPv"},
                                               {"operator delete[]", "_ZdaPv"}};
    if (!symbol)
        return;
    frame->function = demangle(symbol);
    if (is_mangled(symbol))
        frame->symbol = copy_text_prefix(symbol, strcspn(symbol, "@."));
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (text_equal(symbol, operators[i][0]))
            frame->symbol = copy_text(operators[i][1]);
}

char *bare_function_name(const char *name)
{
    const char *end = strrchr(name, ')');
    if (end && ((end[1] && end[1] != ' ') || strpbrk(end, ":>"))) /* as in "(anonymous namespace)::f" */
        return copy_text(name);
    for (int depth = 0; end && end > name && (depth += (*end == ')') - (*end == '(')) > 0;)
        end--;
    if (!end || end == name || (end - name >= 8 && text_after(end - 8, "operator()")))
        return copy_text(name);
    const char *start = name;
    int depth = 0;
    for (const char *at = name; at < end && !text_after(at, "operator"); at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (*at == ' ' && depth == 0)
            start = at + 1;
    }
    return copy_text_prefix(start, (size_t)(end - start));
}

/* The length of "operator<<" or the like at the start of `text`, or else 1. */
static size_t token_length(const char *text)
{
    static const char *const operators[] = {"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "<", ">"};
    const char *rest = text_after(text, "operator");
    for (size_t i = 0; rest && i < COUNT_OF(operators); i++)
        if (text_after(rest, operators[i]))
            return strlen("operator") + strlen(operators[i]);
    return text_after(text, "(anonymous namespace)") ? strlen("(anonymous namespace)") : 1;
}

char *clean_function_name(const char *name)
{
    AUTO_FREE char *bare = bare_function_name(name);
    char *clean = allocate(strlen(bare) + 1, 1);
    size_t used = 0, depth = 0;
    for (const char *at = text_after(bare, "__GI_") ? bare + strlen("__GI_") : bare; *at;) {
        size_t length = token_length(at);
        depth += length == 1 && (*at == '<' || *at == '(') && at > bare;
        if (depth == 0)
            used = (size_t)((char *)mempcpy(clean + used, at, length) - clean);
        depth -= depth > 0 && length == 1 && (*at == '>' || *at == ')');
        at += length;
    }
    while (used > 0 && clean[used - 1] == ' ')
        clean[--used] = '\0';
    return clean;
}
