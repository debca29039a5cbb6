/* Reads of memory that may not be there. Each costs one plain load: its address is kept in a table, and the fault
 * handler resumes after it with zero as the result. */
#pragma once

#include <ucontext.h>

#include "base/compiler.h"

#define PEEK_FIXUP ".pushsection inquest_peeks, \"a\"\n .balign 4\n .long 1b - ., 2b - 1b\n .popsection"

/* The word at `address`, or 0. */
static inline uint64_t peek(Address address)
{
    uint64_t word;
    __asm__ volatile("1: movq %1, %0\n2:\n" PEEK_FIXUP : "=a"(word) : "m"(*(const char(*)[8])address));
    return word;
}

ALWAYS_INLINE bool peek_word(Address address, uint64_t *word)
{
    bool readable = false;
    uint64_t value;
    __asm__ volatile("1: movq (%2), %0\n movb $1, %1\n2:\n" PEEK_FIXUP
                     : "=a"(value), "+r"(readable)
                     : "r"(address)
                     : "memory");
    *word = value;
    return readable;
}

/* Whether this one byte can be read. An aligned word does not reach into the next page. */
ALWAYS_INLINE bool peek_is_readable(Address address)
{
    uint64_t word;
    return peek_word(align_down(address, sizeof word), &word);
}

typedef struct {
    int32_t instruction; /* relative to this field */
    int32_t length;
} PeekFixup;

extern HIDDEN const PeekFixup __start_inquest_peeks[], __stop_inquest_peeks[];

/* If the fault is a peek's, makes it yield zero. */
static inline bool peek_recover(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    for (const PeekFixup *fixup = __start_inquest_peeks; fixup < __stop_inquest_peeks; fixup++) {
        if (registers[REG_RIP] == (greg_t)fixup + fixup->instruction) {
            registers[REG_RIP] += fixup->length;
            registers[REG_RAX] = 0;
            return true;
        }
    }
    return false;
}
