#include "agent/intercept/next.h"

#include "base/text.h"

extern HIDDEN NextFunction __start_inquest_next[], __stop_inquest_next[];

/* A second agent, which only reports crashes. */
static bool stands_aside(const LinkMap *map)
{
    return dynamic_find(map, CONFIGURE_FUNCTION) && !dynamic_find(map, POOL_FUNCTION);
}

void next_resolve_all(void)
{
    static bool resolved;
    if (resolved)
        return;
    const LinkMap *after = dynamic_agent()->l_next, *junior = after;
    while (junior && !stands_aside(junior))
        junior = junior->l_next;
    for (NextFunction *function = __start_inquest_next; function < __stop_inquest_next; function++)
        for (const LinkMap *map = after; map; map = function->definer->l_next)
            if (!(function->address = dynamic_search(map, function->name, &function->definer)) || !junior ||
                function->definer != junior)
                break;
    resolved = true;
}

const NextFunction *next_find(const char *name)
{
    for (const NextFunction *function = __start_inquest_next; function < __stop_inquest_next; function++)
        if (text_equal(function->name, name))
            return function;
    return NULL;
}

bool next_we_are_first(const char *name)
{
    for (const LinkMap *map = dynamic_first(); map->l_ld != _DYNAMIC; map = map->l_next)
        if (dynamic_find(map, name))
            return false;
    return true;
}

void next_divert(const void *from, void *to)
{
    for (NextFunction *function = __start_inquest_next; function < __stop_inquest_next; function++)
        if (function->address == from)
            function->address = to;
}
