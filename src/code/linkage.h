/* The words of a module that the loader fills in, as its dynamic section lists them. */
#pragma once

#include "stacks/scene.h"

typedef enum {
    LINK_SYMBOL, /* an entry of the GOT, or any other pointer to a symbol */
    LINK_CALL,   /* the same for the PLT, which may be bound only at the first call */
    LINK_CHOICE, /* what the IFUNC resolver at `value` returns */
    LINK_LOCAL,  /* `value`, within the module */
    LINK_THREAD, /* the place of a thread-local variable */
    LINK_COPY    /* the program's copy of a library's variable */
} LinkKind;

typedef struct {
    Range slot;
    LinkKind kind;
    bool is_variable; /* a pointer of the program's own, which the loader only gives its first value */
    uint32_t symbol;
    Address value;
} Link;

typedef struct {
    const Scene *scene;
    Address bias;
    Address symbols;
    Address strings;
    VECTOR(Link) links; /* by address */
} Linkage;

/* Empty if there is none, or it cannot be read. */
Linkage linkage_read(const Scene *scene, int module);
void linkage_deinit(Linkage *linkage);

/* NULL unless one starts there. */
const Link *linkage_at(const Linkage *linkage, Address slot);

/* NULL if it has none. The caller frees it. `own` gets the module's own definition, or 0. */
char *link_symbol(const Linkage *linkage, const Link *link, Address *own);

bool link_is_to_function(const Linkage *linkage, const Link *link);

/* What the loader has put there; 0 if it has not yet. */
Address link_binding(const Linkage *linkage, const Link *link);

/* The code that an IFUNC's resolver has chosen; 0 if no module is bound to it yet. */
Address linkage_choice(const Scene *scene, Address resolver, const char *symbol);
