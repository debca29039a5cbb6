/* What the kernel tells a signal handler about the interrupted instruction. */
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "layout/incident.h"
#include "unwind/registers_x86_64.h"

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

static inline Address context_lowest_live(const ucontext_t *context)
{
    return (Address)context->uc_mcontext.gregs[REG_RSP] - RED_ZONE_BYTES;
}

/* Where the general and the vector registers are saved. A copy in progress may hold the only pointer to a block. */
static inline void context_registers(const ucontext_t *context, Range *general, Range *vector)
{
    enum { SIZE_FIELD = 480, LEGACY_SIZE = 512, EXTENDED_MAGIC = 0x46505853, MAGIC_FIELD = 464 };
    const char *state = (const char *)context->uc_mcontext.fpregs;
    bool extended = state && *(const uint32_t *)(state + MAGIC_FIELD) == EXTENDED_MAGIC;
    size_t size = extended ? *(const uint32_t *)(state + SIZE_FIELD) : state ? LEGACY_SIZE : 0;
    *general = (Range){(Address)context->uc_mcontext.gregs, (Address)&context->uc_mcontext.gregs[REG_RIP]};
    *vector = (Range){(Address)state, (Address)state + size};
}

static inline Address context_sp(const ucontext_t *context)
{
    return (Address)context->uc_mcontext.gregs[REG_RSP];
}

void call_on_stack(void (*function)(void *), void *argument, void *top);

/* All that the kernel has put on the stack for a handler. It begins with the handler's return address. */
static inline Range signal_frame(const ucontext_t *context)
{
    enum { CLOSING_MAGIC_BYTES = 4 };
    Range general, vector;
    context_registers(context, &general, &vector);
    return (Range){(Address)context - sizeof(Address), vector.end + CLOSING_MAGIC_BYTES};
}

/* How far the frame must move to lie where the kernel would have put it on the interrupted stack. */
static inline int64_t signal_frame_shift(const ucontext_t *context)
{
    enum { VECTOR_ALIGNMENT = 64 };
    return (int64_t)align_down(context_lowest_live(context) - signal_frame(context).end, VECTOR_ALIGNMENT);
}

/* Moves the frame, and enters `handler` there as the kernel would. */
static inline _Noreturn void signal_frame_move(int64_t shift, void (*handler)(int, siginfo_t *, void *), int number,
                                               siginfo_t *info, ucontext_t *context)
{
    Range frame = signal_frame(context);
    Address to = frame.start + (uint64_t)shift, from = frame.start, size = frame.end - frame.start;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
    ucontext_t *moved = (ucontext_t *)((char *)context + shift);
    moved->uc_mcontext.fpregs = (fpregset_t)((char *)context->uc_mcontext.fpregs + shift);
    __asm__ volatile("movq %0, %%rsp\n jmp *%1"
                     :
                     : "r"(frame.start + (uint64_t)shift), "r"(handler), "D"(number), "S"((char *)info + shift),
                       "d"(moved)
                     : "memory");
    __builtin_unreachable();
}

/* What rt_sigaction takes. libc's wrapper refuses its own signals. */
typedef struct {
    void (*handler)(int, siginfo_t *, void *);
    uint64_t flags;
    void (*restorer)(void);
    uint64_t mask;
} KernelSigaction;

enum { ACTION_HAS_RESTORER = 0x04000000 };
