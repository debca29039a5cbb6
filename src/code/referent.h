/* Says what the addresses in a function's instructions stand for, through the PLT, the GOT and the runtime's stubs. */
#pragma once

#include "code/body.h"
#include "code/function.h"
#include "code/linkage.h"
#include "dotnet/gc.h"

typedef enum {
    REFERENT_NONE,  /* a mere number */
    REFERENT_LABEL, /* a place in the function itself */
    REFERENT_FUNCTION,
    REFERENT_VARIABLE,
    REFERENT_STRING,
    REFERENT_MANAGED_STRING,
    REFERENT_CONSTANT, /* read from memory that is never written */
    REFERENT_TYPE,
    REFERENT_METHOD, /* a descriptor, and not its code */
    REFERENT_OBJECT,
    REFERENT_UNKNOWN
} ReferentKind;

extern const char *const referent_kind_names[REFERENT_UNKNOWN + 1];

/* It owns its texts, any of which may be NULL. */
typedef struct {
    ReferentKind kind;
    char *name;
    char *text;         /* of a string or a constant */
    Address address;    /* where the reference leads in the end; 0 if it is not bound */
    const char *route;  /* static: "PLT", "GOT", "stub", "slot" or "copy"; NULL if it is direct */
    unsigned loads;     /* how many pointers lie between the operand's address and a managed string */
    char *symbol;       /* that the loader looks up */
    char *remark;       /* such as "not bound yet" */
    bool is_interposed; /* another module defines the symbol too, and has lost */
} Referent;

void referent_deinit(Referent *referent);

/* Set the first two, and the rest to zero. It holds for one moment. */
typedef struct {
    Subject *subject;
    const Function *function;
    bool seeks_rivals; /* whether to search all modules for interposed symbols, which takes longer */
    int module;
    Linkage linkage;
    GcLayout *heap;
} Namer;

void namer_deinit(Namer *namer);

Referent referent_of(Namer *namer, const Reference *reference);

/* "+0x1f", or "cold+0x8", for an address in the function. The caller frees it. */
char *function_label(const Function *function, Address address);

/* A name with its offset; NULL if no symbol or method covers the address. The caller frees it. */
char *code_name_at(Subject *subject, Address address);

/* A constant, or a string in quotes, cut after `most` bytes; NULL for anything else. The caller frees it. */
char *referent_value(const Referent *referent, size_t most);
