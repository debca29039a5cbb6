/* The dynamic symbols of loaded modules, read in place. Unlike dlsym this takes no lock, allocates nothing and leaves
 * dlerror alone, so it works before libc is initialized and in a signal handler. */
#pragma once

#include <link.h>

#include "layout/trace.h"

typedef struct link_map LinkMap;

/* The loader's list, in load order. Walk it only where no other thread can unload a module. */
const LinkMap *dynamic_first(void);
const LinkMap *dynamic_agent(void);

/* The default version of the symbol that `map` defines under this name, or NULL. */
const Elf64_Sym *dynamic_find(const LinkMap *map, const char *name);

/* Whether the address lies within that symbol. */
bool dynamic_holds(const LinkMap *map, const char *name, Address address);

/* Where calls to the symbol go. Runs its resolver if it has one. */
void *dynamic_address(const LinkMap *map, const Elf64_Sym *symbol);

/* The first definition in `map` or a module after it, or NULL. `definer` may be NULL. */
void *dynamic_search(const LinkMap *map, const char *name, const LinkMap **definer);

/* NULL if it has none. */
const char *dynamic_soname(const LinkMap *map);

Exports dynamic_exports(const LinkMap *map);

typedef struct {
    const char *name; /* empty for an old version of a symbol */
    const LinkMap *map;
    Address address; /* where it leads now */
} Binding;

/* Returns the function that shall take a symbol's place, or NULL. */
typedef void *Substitute(const Binding *binding);

/* Makes future look-ups of the symbols that `map` defines find their substitutes. The substitute for an indirect
 * function must be a resolver too. */
void dynamic_redefine(const LinkMap *map, Substitute *substitute);

/* Points the references of `map` at their substitutes, whether they are bound already or not; or with `bound_to`, only
 * those that lead there. */
void dynamic_rebind(const LinkMap *map, const Range *bound_to, Substitute *substitute);

/* The module's program headers, or NULL if they are not mapped. */
const Elf64_Phdr *dynamic_segments(const LinkMap *map, size_t *count);
