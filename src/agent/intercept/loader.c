/* dlopen. A library that is opened with RTLD_DEEPBIND, and dlsym on a handle of libc, look past the agent and would get
 * glibc's own malloc and free. So before the first dlopen, libc's symbol table is made to name our functions. */
#include <dlfcn.h>
#include <stdatomic.h>

#include "agent/agent.h"
#include "agent/checks/loads.h"
#include "agent/intercept/operators.h"
#include "agent/intercept/other_allocators.h"
#include "agent/intercept/thunk_x86_64.h"
#include "agent/modules.h"
#include "agent/stacks/capture.h"
#include "base/text.h"

static void *substitute(const Binding *binding)
{
    const char *name = binding->name;
    const LinkMap *map = binding->map, *ours = module_get(MODULE_AGENT)->map;
    const Elf64_Sym *symbol = dynamic_find(ours, name);
    /* The runtime's operator new is needed for its new-handler loop, and ends in our malloc anyway. */
    if (!symbol || text_after(name, "_Zn") || (text_after(name, "_Zd") && operators_replaced()))
        return NULL;
    const NextFunction *next = next_find(name);
    bool indirect = ELF64_ST_TYPE(dynamic_find(map, name)->st_info) == STT_GNU_IFUNC;
    /* A preloaded library between us and libc would find us as its "real" function, and call in a circle. */
    if (next && next->definer != map)
        return NULL;
    return !indirect ? dynamic_address(ours, symbol) : next ? (void *)next->resolver : NULL;
}

/* Runs under the loader's lock, so the list holds still. */
static int redefine_all(struct dl_phdr_info *info, size_t size, void *done)
{
    (void)info, (void)size;
    for (const LinkMap *map = dynamic_agent()->l_next; map && !*(atomic_bool *)done; map = map->l_next)
        if (map == module_get(MODULE_LIBC)->map || map == other_allocator_module() ||
            dynamic_find(map, "_ZSt15get_new_handlerv"))
            dynamic_redefine(map, substitute);
    *(atomic_bool *)done = true;
    return 1;
}

static void *prepare_for_loading(const NextFunction *next)
{
    static atomic_bool done;
    agent_prepare();
    if (!done && !directory.own_malloc)
        dl_iterate_phdr(redefine_all, (void *)&done);
    return next_address(next);
}

REPLACE_BY_JUMP(dlopen, const char *path, int flags)
{
    if (loads_are_watched)
        loads_begin(flags & RTLD_NOLOAD ? LOAD_NOTHING : LOAD_LIBRARY, NULL, path, JUMPER_STACK(API_dlopen));
    return prepare_for_loading(&next_dlopen);
}

REPLACE_BY_JUMP(dlmopen, Lmid_t space, const char *path, int flags)
{
    (void)space;
    if (loads_are_watched)
        loads_begin(flags & RTLD_NOLOAD ? LOAD_NOTHING : LOAD_LIBRARY, NULL, path, JUMPER_STACK(API_dlmopen));
    return prepare_for_loading(&next_dlmopen);
}
