/* What the kernel tells a signal handler about the interrupted instruction. */
#pragma once

#include <ucontext.h>

#include "layout/incident.h"

enum { TRAP_PAGE_FAULT = 14, PAGE_FAULT_WRITE = 2, FLAG_TRAP = 0x100 };

static inline Address context_pc(const ucontext_t *context)
{
    return (Address)context->uc_mcontext.gregs[REG_RIP];
}

/* What a page fault tried to do. Meaningful only while handling one, as the kernel leaves old values in place. */
static inline Access context_access(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    if (registers[REG_TRAPNO] != TRAP_PAGE_FAULT)
        return ACCESS_UNKNOWN;
    if (registers[REG_CR2] == registers[REG_RIP])
        return ACCESS_CALL;
    return registers[REG_ERR] & PAGE_FAULT_WRITE ? ACCESS_WRITE : ACCESS_READ;
}

/* Asks for a SIGTRAP after the next instruction, or stops asking. */
static inline void context_single_step(ucontext_t *context, bool on)
{
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags = on ? *flags | FLAG_TRAP : *flags & ~(greg_t)FLAG_TRAP;
}
