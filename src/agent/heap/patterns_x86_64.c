#include "agent/heap/patterns_x86_64.h"

#include <sys/platform/x86.h>

/* The loops are written once, on 32 bytes, and compiled both for the baseline and for AVX2. */
typedef uint64_t Wide __attribute__((vector_size(32), aligned(1), may_alias));
#define WITH_AVX2 __attribute__((target("avx2")))

static bool has_avx2;

void patterns_init(void)
{
    has_avx2 = CPU_FEATURE_ACTIVE(AVX2);
}

/* `size` is above 128. The last round overlaps the one before. */
ALWAYS_INLINE void fill(Address start, size_t size, uint64_t word)
{
    Wide value = {word, word, word, word};
    Wide *last = (Wide *)(start + size) - 4;
    *(Wide *)start = value;
    /* Stores that straddle cache lines cost double, and the pattern repeats every eight bytes. */
    for (Wide *at = (Wide *)align_down(start + 32, start % 8 ? 1 : 32); at < last; at += 4)
        at[0] = at[1] = at[2] = at[3] = value;
    last[0] = last[1] = last[2] = last[3] = value;
}

ALWAYS_INLINE bool holds(Address start, size_t size, uint64_t word)
{
    Wide value = {word, word, word, word};
    const Wide *last = (const Wide *)(start + size) - 4;
    Wide difference =
        (*(const Wide *)start ^ value) | (last[0] ^ value) | (last[1] ^ value) | (last[2] ^ value) | (last[3] ^ value);
    for (const Wide *at = (const Wide *)align_down(start + 32, start % 8 ? 1 : 32); at < last; at += 4)
        difference |= (at[0] ^ value) | (at[1] ^ value) | (at[2] ^ value) | (at[3] ^ value);
    return (difference[0] | difference[1] | difference[2] | difference[3]) == 0;
}

static WITH_AVX2 void fill_avx2(Address start, size_t size, uint64_t word)
{
    fill(start, size, word);
}

static WITH_AVX2 bool holds_avx2(Address start, size_t size, uint64_t word)
{
    return holds(start, size, word);
}

bool pattern_holds_long(Address start, size_t size, uint64_t word)
{
    return has_avx2 ? holds_avx2(start, size, word) : holds(start, size, word);
}

void pattern_fill_long(Address start, size_t size, uint64_t word)
{
    if (has_avx2)
        fill_avx2(start, size, word);
    else
        fill(start, size, word);
}

void canary_fill(Address start, Address end)
{
    if (end > start + INLINE_PATTERN_BYTES)
        pattern_fill_long(start, end - start, CANARY_WORD);
    else
        for (; start < end; start++) /* volatile, or this becomes a call to our own checking memset */
            *(volatile uint8_t *)start = CANARY_BYTE;
}

bool canary_intact(Address start, Address end)
{
    if (end > start + INLINE_PATTERN_BYTES)
        return pattern_holds_long(start, end - start, CANARY_WORD);
    while (start < end && *(const uint8_t *)start == CANARY_BYTE)
        start++;
    return start >= end;
}
