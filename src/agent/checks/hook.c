#include "agent/checks/hook.h"

#include "agent/modules.h"

extern HIDDEN Hook __start_inquest_hooks[], __stop_inquest_hooks[];

static const LinkMap *definer_of(const Hook *hook)
{
    const LinkMap *definer = module_get(MODULE_LIBC)->map;
    return dynamic_find(definer, hook->name) || dynamic_search(dynamic_agent()->l_next, hook->name, &definer) ? definer
                                                                                                              : NULL;
}

static void *substitute(const Binding *binding)
{
    for (const Hook *hook = __start_inquest_hooks; hook < __stop_inquest_hooks; hook++)
        if ((Address)hook->real == binding->address && hook->real)
            return hook->hook;
    return NULL;
}

void hooks_install(uint64_t checks)
{
    const LinkMap *definers[__stop_inquest_hooks - __start_inquest_hooks], *ours = dynamic_agent();
    size_t count = 0;
    for (Hook *hook = __start_inquest_hooks; hook < __stop_inquest_hooks; hook++) {
        const LinkMap *definer = hook->checks & checks ? definer_of(hook) : NULL;
        if (!definer)
            continue;
        hook->real = dynamic_search(definer, hook->name, NULL);
        next_divert(hook->real, hook->hook);
        size_t known = 0;
        while (known < count && definers[known] != definer)
            known++;
        definers[known] = definer;
        count += known == count;
    }
    for (size_t i = 0; i < count; i++) {
        Range code = module_get(modules_find((Address)definers[i]->l_ld))->record.range;
        for (const LinkMap *map = dynamic_first(); map; map = map->l_next)
            if (map != ours)
                dynamic_rebind(map, &code, substitute);
        dynamic_redefine(definers[i], substitute);
    }
}
