#include "dotnet/type_name.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/writer.h"

enum { MAX_DEPTH = 64, MAX_ARGUMENTS = 64 };

/* After the bracket that closes the one at `at`; NULL if there is none. */
static const char *after_brackets(const char *at)
{
    for (size_t depth = 0; *at; at++) {
        at += *at == '\\' && at[1] ? 2 : 0;
        depth += (size_t)(*at == '[') - (*at == ']');
        if (depth == 0 || !*at)
            return *at ? at + 1 : NULL;
    }
    return NULL;
}

static const char *end_of_path(const char *at)
{
    while (*at && !strchr("[],*&", *at))
        at += *at == '\\' && at[1] ? 2 : 1;
    return at;
}

/* Each generic type on the way takes as many of the arguments as the number after its "`" says. */
static bool write_type(Writer *out, const char *name, unsigned depth)
{
    const char *arguments[MAX_ARGUMENTS], *end = end_of_path(name), *rest = end;
    size_t count = 0, used = 0;
    if (rest[0] == '[' && rest[1] == '[') {
        for (; rest && (*rest == '[' || *rest == ',') && rest[1] == '[' && count < MAX_ARGUMENTS;
             rest = after_brackets(rest + 1))
            arguments[count++] = rest + 2;
        if (!rest || *rest++ != ']' || depth == MAX_DEPTH)
            return false;
    }
    for (const char *at = name; at < end;) {
        char *after = (char *)at;
        size_t arity = *at == '`' && count > 0 ? strtoul(at + 1, &after, 10) : 0;
        for (size_t i = 0; i < arity; i++) {
            writer_text(out, i ? ", " : "<");
            if (used == count || !write_type(out, arguments[used++], depth + 1))
                return false;
        }
        at += !arity && *at == '\\' && at + 1 < end;
        writer_char(out, (char)(arity ? '>' : *at));
        at = arity ? after : at + 1;
    }
    for (const char *next; (next = *rest == '['                   ? after_brackets(rest)
                                   : *rest == '*' || *rest == '&' ? rest + 1
                                                                  : NULL);
         rest = next)
        writer_bytes(out, rest, (size_t)(next - rest));
    return used == count && (depth > 0 || !*rest);
}

char *readable_type_name(const char *name)
{
    size_t capacity = 2 * strlen(name) + 1;
    AUTO_FREE char *text = allocate(capacity, 1);
    Writer writer = writer_over(text, capacity);
    return copy_text(write_type(&writer, name, 0) ? text : name);
}
