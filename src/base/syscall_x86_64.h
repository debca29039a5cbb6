/* The system call instruction. Use it through base/system.h. */
#pragma once

#include "base/compiler.h"

enum { PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 * MIB };

ALWAYS_INLINE long raw_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

ALWAYS_INLINE void cpu_relax(void)
{
    __builtin_ia32_pause();
}

/* A clock of steady but unknown speed. */
ALWAYS_INLINE uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}
