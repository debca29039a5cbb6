/* The processor's registers, by their DWARF numbers, and what unwinding needs to know of its instructions. */
#pragma once

#include <ucontext.h>

#include "base/compiler.h"

enum { REGISTER_BX = 3, REGISTER_BP = 6, REGISTER_SP = 7, REGISTER_PC = 16, REGISTER_COUNT = 17 };

enum { REGISTER_RESULT = 0, REGISTER_FIRST_ARGUMENT = 5, REGISTER_SECOND_ARGUMENT = 4 };

/* rbx, rbp and r12 to r15 survive a call. */
enum { CALLEE_SAVED_REGISTERS = 1 << 3 | 1 << 6 | 0xf << 12 };

/* A function may use this much below the stack pointer. */
enum { RED_ZONE_BYTES = 128 };

typedef struct {
    uint64_t values[REGISTER_COUNT];
    uint32_t known; /* a bit for each register */
} Registers;

static inline bool register_known(const Registers *registers, uint64_t number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void register_set(Registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= 1U << number;
}

static inline Registers registers_from_context(const ucontext_t *context)
{
    static const uint8_t slots[REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                  REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                  REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    Registers registers = {0};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        register_set(&registers, i, (uint64_t)context->uc_mcontext.gregs[slots[i]]);
    return registers;
}

/* The registers that survive a call, and the exact pc, of the function that this is used in. */
ALWAYS_INLINE Registers registers_here(void)
{
    Registers registers = {.known = CALLEE_SAVED_REGISTERS | 1 << REGISTER_SP | 1 << REGISTER_PC};
    __asm__ volatile("movq %%rbx, 24(%0)\n movq %%rbp, 48(%0)\n movq %%rsp, 56(%0)\n movq %%r12, 96(%0)\n"
                     "movq %%r13, 104(%0)\n movq %%r14, 112(%0)\n movq %%r15, 120(%0)\n"
                     "leaq 0(%%rip), %%rax\n movq %%rax, 128(%0)"
                     :
                     : "D"(registers.values)
                     : "rax", "memory");
    return registers;
}

/* The ABI aligns the stack for a call, which then pushes one word. A return, or a jump within a function that makes
 * calls, leaves it aligned, and what lies on top then is no caller even if it looks like one. */
static inline bool sp_is_at_entry(Address sp)
{
    return sp % 16 == sizeof(Address);
}

/* Whether a call instruction can end where these eight bytes of code end. If not, what follows is no return address. */
static inline bool code_ends_in_call(uint64_t bytes)
{
    if ((uint8_t)(bytes >> 24) == 0xe8)
        return true;
    for (unsigned length = 2; length <= 7; length++) {
        uint64_t instruction = bytes >> (8 * (8 - length));
        unsigned mode = instruction >> 14 & 3, operand = instruction >> 8 & 7, index_base = instruction >> 16 & 7;
        if ((instruction & 0x38ff) != 0x10ff) /* ff /2 */
            continue;
        bool indexed = mode != 3 && operand == 4;
        bool absolute = mode == 0 && (indexed ? index_base : operand) == 5;
        if (length == 2U + indexed + (mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0))
            return true;
    }
    return false;
}
