/* What records and ELF files hold of the processor. */
#pragma once

#include <elf.h>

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

enum { OWN_MACHINE = EM_X86_64 };

/* Whether the loader puts a symbol's address, as a whole word, at the place of such a relocation. */
static inline bool relocation_binds_word(uint32_t type)
{
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}
