/* Finds a function's code, native or managed, by its name or by an address in it. The subject's scene must be up to
 * date, and for managed code its moment too. */
#pragma once

#include "stacks/subject.h"

/* One body: a managed method has one for each time that it was compiled. All zeros is none. */
typedef struct {
    char *name;       /* never NULL; stripped code is called "libc.so.6+0x27c40" */
    Address entry;    /* 0 for a managed method that has no code yet */
    RangeList ranges; /* the first starts at the entry; the others are cold parts */
    bool is_nameless;
    bool is_outdated; /* a version that is kept for old programs */
    bool is_resolver; /* of an IFUNC whose choice is not known */
    Address resolver; /* if the name was that of an IFUNC, and this is what it is bound to */

    Address descriptor; /* of a managed method; otherwise 0 */
    const char *tier;   /* static; NULL if it is not known */
    bool is_current;    /* the body that new calls of the method get */
} Function;

typedef VECTOR(Function) FunctionList;

void function_deinit(Function *function);
void functions_deinit(FunctionList *functions);

bool function_holds(const Function *function, Address address);
uint64_t function_size(const Function *function);

/* The one that holds the address, by its symbol, its call-frame information or the runtime. */
Error *function_at(Subject *subject, Address address, Function *function);

/* All that have the name, in every module: overloads, static ones, a compiler's copies, and each body of each managed
 * method. A name is "parse", "Tree::insert(int)" or "Shop.Order.Total", perhaps after "MODULE!". */
FunctionList functions_named(Subject *subject, const char *name);

/* The one that is meant: the program's before a library's, the original before a copy, and a method's current body.
 * The error lists the candidates if that leaves several, and has the code ENOENT if there are none. */
Error *function_named(Subject *subject, const char *name, Function *function);

/* The bodies of a managed method, from the lowest tier up; one without an entry if it has none. */
FunctionList function_versions(Runtime *runtime, Address descriptor);

/* The stretch of native code that one symbol, or else one entry of the call-frame information, covers. It is empty if
 * there is none. `symbol` gets NULL in the second case. */
Range function_part_at(const Scene *scene, Address address, const char **symbol);
