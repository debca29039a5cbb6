/* Replaces a function that must see its caller's own frame: the loader looks at the return address to find the caller's
 * RUNPATH, and a saved context outlives any frame of ours. */
#pragma once

#include "agent/intercept/next.h"

#define JUMP_THUNK(symbol, before)                                                                                 \
    __asm__(".text\n .globl " #symbol "\n .type " #symbol ", @function\n" #symbol ":\n .cfi_startproc\n endbr64\n" \
            "push %rdi\n .cfi_adjust_cfa_offset 8\n push %rsi\n .cfi_adjust_cfa_offset 8\n"                        \
            "push %rdx\n .cfi_adjust_cfa_offset 8\n call " #before "\n"                                            \
            "pop %rdx\n .cfi_adjust_cfa_offset -8\n pop %rsi\n .cfi_adjust_cfa_offset -8\n"                        \
            "pop %rdi\n .cfi_adjust_cfa_offset -8\n jmp *%rax\n .cfi_endproc\n .size " #symbol ", . - " #symbol)

/* The body runs first, with the call's first three arguments, and returns the function to jump to. */
#define REPLACE_BY_JUMP(name, ...)                   \
    JUMP_THUNK(name, before_##name);                 \
    extern void replace_##name(void) __asm__(#name); \
    DEFINE_NEXT(name, replace_##name);               \
    HIDDEN void *before_##name(__VA_ARGS__);         \
    void *before_##name(__VA_ARGS__)

/* CALLER_STACK, for such a body. The thunk's frame lies between. */
#define JUMPER_STACK(api)                                                                                            \
    stack_capture((api), ((const Address *)__builtin_frame_address(0))[5], (Address)__builtin_frame_address(0) + 48, \
                  *(const Address *)__builtin_frame_address(0))
