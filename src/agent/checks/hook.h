/* How a check gets in front of a function. Nothing is exported, so a check that is off costs nothing: at start-up the
 * references to the function, and the symbols from which later ones are bound, are pointed at the hook. They are found
 * by address, which covers aliases and old versions. libc's calls to itself are not seen. */
#pragma once

#include "agent/intercept/thunk_x86_64.h"
#include "agent/stacks/capture.h"

typedef struct {
    _Alignas(32) const char *name;
    void *hook;
    void *real;
    uint64_t checks; /* a bit for each that needs it */
} Hook;

/* A file defines HOOKED_FOR as those bits. */
#define DEFINE_HOOK(name)                                                                                           \
    __attribute__((section("inquest_hooks"), used)) static Hook hook_of_##name = {#name, (void *)hook_##name, NULL, \
                                                                                  HOOKED_FOR}

/* Defines a function that can call the one that it hides, as REAL(name). Only one check may hook a function. */
#define HOOK(type, name, ...)              \
    typedef type Real_##name(__VA_ARGS__); \
    static Real_##name hook_##name;        \
    DEFINE_HOOK(name);                     \
    static type hook_##name(__VA_ARGS__)

#define REAL(name) ((Real_##name *)hook_of_##name.real)

/* As REPLACE_BY_JUMP. */
#define HOOK_BY_JUMP(type, name, ...)       \
    __asm__(".hidden hook_" #name);         \
    JUMP_THUNK(hook_##name, before_##name); \
    typedef type Real_##name(__VA_ARGS__);  \
    extern HIDDEN Real_##name hook_##name;  \
    DEFINE_HOOK(name);                      \
    __attribute__((used)) static Real_##name *before_##name(__VA_ARGS__)

/* A function that is not in libc must be in a library that the program starts with. */
void hooks_install(uint64_t checks);
