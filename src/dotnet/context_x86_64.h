/* A thread's registers as the runtime has them: the CONTEXT of Windows. */
#pragma once

#include <assert.h>

#include "unwind/registers_x86_64.h"

enum { DAC_MACHINE = 0x8664, CONTEXT_CONTROL_AND_INTEGER = 0x100003 };

typedef struct {
    _Alignas(16) uint64_t homes[6];
    uint32_t flags;
    uint8_t unused[68];
    uint64_t integers[REGISTER_COUNT]; /* in the processor's own order, and then the pc */
    uint8_t vectors[976];
} ThreadContext;
static_assert(sizeof(ThreadContext) == 1232 && offsetof(ThreadContext, integers) == 0x78, "as the DAC expects");

/* The DWARF number of each of those. */
static inline unsigned context_register(unsigned place)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, REGISTER_SP, REGISTER_BP, 4, 5};
    return place < COUNT_OF(numbers) ? numbers[place] : place;
}

/* Registers that are not known are zeros. */
static inline ThreadContext context_from_registers(const Registers *registers)
{
    ThreadContext context = {.flags = CONTEXT_CONTROL_AND_INTEGER};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        context.integers[i] =
            register_known(registers, context_register(i)) ? registers->values[context_register(i)] : 0;
    return context;
}

static inline Registers registers_from_thread_context(const ThreadContext *context)
{
    Registers registers = {0};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        register_set(&registers, context_register(i), context->integers[i]);
    return registers;
}
