/* The modules that stacks have passed through. An entry outlives its module, so old stacks stay readable. */
#pragma once

#include <stdatomic.h>

#include "agent/dynamic.h"
#include "layout/record.h"
#include "unwind/cfi.h"

typedef enum { OPERATORS_UNKNOWN, OPERATORS_SHARED, OPERATORS_PRIVATE } ModuleOperators;

typedef struct {
    RecordModule record;
    uint64_t identity;          /* the same in every process and at every address */
    const LinkMap *_Atomic map; /* NULL once unloaded */
    CfiTable cfi;
    _Atomic ModuleOperators operators;
} Module;

/* Changes whenever a module is unloaded. Caches keyed by address mix it in, which empties them at no cost. */
extern HIDDEN _Atomic uint64_t modules_salt;

void modules_init(void);

/* The module whose code holds `pc`. It is registered on first sight. */
ModuleId modules_find(Address pc);

/* MODULE_NONE unless it has been registered, and is still loaded. */
ModuleId modules_of_map(const LinkMap *map);

Module *module_get(ModuleId id);

/* Whether the address lies in some module's code or static data. */
bool modules_contain(Address address);

/* Called when the loader frees its entry for a module. This sees every unloading, libc's own included. */
void modules_forget(const void *map);

/* Without a checker nobody tells of an unloading, so what was learned earlier must be dropped before a walk. */
void modules_forget_unwatched(void);

const char *modules_program_path(void);
const char *modules_agent_path(void);
