/* What a record holds of the processor. */
#pragma once

#include "base/compiler.h"

/* In the order of their DWARF numbers. */
#define REGISTER_NAMES \
    "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rip"

enum { RECORDED_REGISTERS = 17, INSTRUCTION_BYTES = 8 };

static inline bool instruction_is_return(const uint8_t *code)
{
    return code[0] == 0xc3 || (code[0] == 0xf3 && code[1] == 0xc3);
}

/* ud2 and ud1, which compilers emit on purpose. */
static inline bool instruction_is_trap(const uint8_t *code)
{
    code += code[0] == 0x67;
    return code[0] == 0x0f && (code[1] == 0x0b || code[1] == 0xb9);
}
