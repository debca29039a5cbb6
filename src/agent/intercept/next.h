/* How a function is replaced, and how the one that it hides is called.
 *
 * A replacement is defined under a private C name with the public name as its symbol, so that the declarations, macros
 * and attributes of libc's headers do not apply to it. This folder is compiled without tail calls and without merging
 * equal functions, so a replacement always has its own frame for a report to name. */
#pragma once

#include "agent/dynamic.h"

/* What the agent exports for itself: each library the first, and the one with the heap the second too. */
#define CONFIGURE_FUNCTION "inquest_crash_configure"
#define POOL_FUNCTION "inquest_pool"

/* A file defines this as true, before its includes, if --production does without its functions. */
#ifndef BYPASSED
#define BYPASSED false
#endif

typedef struct {
    _Alignas(64) const char *name;
    void *address;
    const LinkMap *definer;
    void *(*resolver)(void); /* yields the replacement */
    bool bypassed;
} NextFunction;

/* Defines a function that hides another for good. */
#define EXPORT_AS(symbol, type, name, ...)                                                   \
    __attribute__((visibility("default"))) type replace_##name(__VA_ARGS__) __asm__(symbol); \
    type replace_##name(__VA_ARGS__)
#if BYPASSED /* the hidden one must then be known all the same */
#define EXPORT REPLACE
#else
#define EXPORT(type, name, ...) EXPORT_AS(#name, type, name, __VA_ARGS__)
#endif

/* Makes NEXT(name) usable in another file than the one that replaces it. */
#define DECLARE_NEXT(type, name, ...)          \
    typedef type Function_##name(__VA_ARGS__); \
    extern HIDDEN NextFunction next_##name

#define DEFINE_NEXT(name, replacement)             \
    static void *resolve_##name(void)              \
    {                                              \
        return (void *)(replacement);              \
    }                                              \
    __attribute__((section("inquest_next"), used)) \
    NextFunction next_##name = {#name, NULL, NULL, resolve_##name, BYPASSED}

/* Defines a function that can call the one that it hides, as NEXT(name). */
#define REPLACE(type, name, ...)                                                          \
    DECLARE_NEXT(type, name, __VA_ARGS__);                                                \
    __attribute__((visibility("default"))) Function_##name replace_##name __asm__(#name); \
    DEFINE_NEXT(name, replace_##name);                                                    \
    type replace_##name(__VA_ARGS__)

#define NEXT(name) ((Function_##name *)next_address(&next_##name))

/* Takes the parentheses off a list of parameters or arguments that was passed to a macro as one. */
#define UNWRAP(...) __VA_ARGS__

void next_resolve_all(void);

ALWAYS_INLINE void *next_address(const NextFunction *function)
{
    if (unlikely(!function->address))
        next_resolve_all();
    return function->address;
}

/* NULL for a function that is hidden for good, or not at all. */
const NextFunction *next_find(const char *name);

/* Makes the replacements call `to` where they would have called `from`. */
void next_divert(const void *from, void *to);

/* Whether programs that call this function get ours. */
bool next_we_are_first(const char *name);
