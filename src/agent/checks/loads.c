#include "agent/checks/loads.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/checks/hook.h"
#include "base/text.h"

#define HOOKED_FOR (1 << CHECK_LOADER | 1 << CHECK_INTEROP)

bool loads_are_watched;

static LoadWatcher *watchers[CHECK_COUNT];
static __thread Load latest;

void loads_watch(LoadWatcher *watcher)
{
    size_t count = 0;
    while (watchers[count])
        count++;
    watchers[count] = watcher;
    loads_are_watched = true;
}

static void tell(const Load *load, const char *failure)
{
    int error = errno;
    for (size_t i = 0; i < COUNT_OF(watchers) && watchers[i]; i++)
        watchers[i](load, failure);
    errno = error;
}

HOOK(char *, dlerror, void)
{
    char *failure = REAL(dlerror)();
    Load load = latest;
    latest.kind = LOAD_NOTHING;
    if (load.kind != LOAD_NOTHING)
        tell(&load, failure);
    return failure;
}

void loads_settle(void)
{
    int error = errno;
    if (latest.kind != LOAD_NOTHING)
        hook_dlerror();
    errno = error;
}

void loads_begin(LoadKind kind, void *handle, const char *name, const Stack *stack)
{
    loads_settle();
    size_t length = name ? strlen(name) : 0, kept = min_u64(length, sizeof latest.name - 1);
    Writer writer = WRITER_OVER(latest.name);
    if (name)
        writer_bytes(&writer, name + length - kept, kept);
    latest.kind = name ? kind : LOAD_NOTHING;
    latest.handle = handle;
    latest.stack = stack;
}

HOOK_BY_JUMP(void *, dlsym, void *handle, const char *name)
{
    loads_begin(LOAD_SYMBOL, handle, name, JUMPER_STACK(API_dlsym));
    Load load = latest;
    load.kind = LOAD_SEEKING;
    if (name)
        tell(&load, NULL);
    return REAL(dlsym);
}

void *load_foresee(const Load *seeking)
{
    return seeking->handle == RTLD_DEFAULT || seeking->handle == RTLD_NEXT
               ? NULL
               : REAL(dlsym)(seeking->handle, seeking->name);
}

const char *load_reason(const char *name, const char *failure)
{
    const char *rest = text_after(failure, name);
    rest = rest ? text_after(rest, ": ") : NULL;
    return rest ? rest : failure;
}

HOOK_BY_JUMP(void *, dlvsym, void *handle, const char *name, const char *version)
{
    (void)version;
    loads_begin(LOAD_SYMBOL, handle, name, JUMPER_STACK(API_dlvsym));
    return REAL(dlvsym);
}

HOOK(int, dlinfo, void *handle, int request, void *answer)
{
    loads_settle();
    return REAL(dlinfo)(handle, request, answer);
}

HOOK(int, dlclose, void *handle)
{
    loads_settle();
    Load load = {LOAD_UNLOADING, handle, .stack = CALLER_STACK(API_dlclose)};
    tell(&load, NULL);
    int result = REAL(dlclose)(handle);
    latest.kind = LOAD_NOTHING; /* a destructor's; dlerror is about dlclose now */
    load.kind = LOAD_UNLOADED;
    tell(&load, NULL);
    return result;
}
