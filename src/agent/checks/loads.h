/* Tells how each dlopen and dlsym has ended.
 *
 * Both must see their own caller, so nothing of ours runs when they return. The outcome is learnt at the thread's next
 * call of dlerror, or else just before a call that would forget it anyway, or at the thread's end. */
#pragma once

#include "layout/stack.h"

/* LOAD_SEEKING is told before each dlsym; the last two before and after each dlclose, which need not unload anything.
 */
typedef enum { LOAD_NOTHING, LOAD_LIBRARY, LOAD_SYMBOL, LOAD_SEEKING, LOAD_UNLOADING, LOAD_UNLOADED } LoadKind;

typedef struct {
    LoadKind kind;
    void *handle;   /* that a symbol is looked for in */
    char name[256]; /* its end, if it is longer */
    const Stack *stack;
} Load;

/* `failure` is dlerror's text, or NULL for success. It runs on the thread that asked. */
typedef void LoadWatcher(const Load *load, const char *failure);

extern HIDDEN bool loads_are_watched;

/* At CHECK_START. Each check may have one. */
void loads_watch(LoadWatcher *watcher);

/* Before any call that resets dlerror. `name` may be NULL. */
void loads_begin(LoadKind kind, void *handle, const char *name, const Stack *stack);

/* For CHECK_SETTLE. */
void loads_settle(void);

/* At LOAD_SEEKING: what dlsym will find. NULL too if that depends on its caller. */
void *load_foresee(const Load *seeking);

/* dlerror's text, without the library's own name before it. */
const char *load_reason(const char *name, const char *failure);
