/* Writes and checks canaries and poison with vector instructions. Unless a function says otherwise, sizes are multiples
 * of 16 and at least 32. */
#pragma once

#include <emmintrin.h>

#include "layout/heap.h"

enum { INLINE_PATTERN_BYTES = 128 };

void patterns_init(void);

void pattern_fill_long(Address start, size_t size, uint64_t word);
bool pattern_holds_long(Address start, size_t size, uint64_t word);

/* For any size and alignment. */
void canary_fill(Address start, Address end);
bool canary_intact(Address start, Address end);

ALWAYS_INLINE __m128i vector_load(Address address)
{
    return _mm_loadu_si128((const __m128i *)address);
}

ALWAYS_INLINE void vector_store(Address address, __m128i value)
{
    _mm_storeu_si128((__m128i *)address, value);
}

/* A bit for each byte that differs. */
ALWAYS_INLINE unsigned vector_differences(__m128i a, __m128i b)
{
    return 0xffff ^ (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(a, b));
}

ALWAYS_INLINE __m128i pair_difference(Address address, __m128i expected)
{
    return (vector_load(address) ^ expected) | (vector_load(address + 16) ^ expected);
}

ALWAYS_INLINE void pair_store(Address address, __m128i value)
{
    vector_store(address, value);
    vector_store(address + 16, value);
}

ALWAYS_INLINE void pattern_fill(Address start, size_t size, uint64_t word)
{
    if (size > INLINE_PATTERN_BYTES) {
        pattern_fill_long(start, size, word);
        return;
    }
    /* Four pairs, overlapping as need be, cover every size without a branch that could be mispredicted. */
    __m128i value = _mm_set1_epi64x((long long)word);
    size_t last = size - 32;
    pair_store(start, value);
    pair_store(start + min_u64(32, last), value);
    pair_store(start + min_u64(64, last), value);
    pair_store(start + last, value);
}

ALWAYS_INLINE bool pattern_holds(Address start, size_t size, uint64_t word)
{
    if (size > INLINE_PATTERN_BYTES)
        return pattern_holds_long(start, size, word);
    __m128i value = _mm_set1_epi64x((long long)word);
    size_t last = size - 32;
    __m128i difference = pair_difference(start, value) | pair_difference(start + min_u64(32, last), value) |
                         pair_difference(start + min_u64(64, last), value) | pair_difference(start + last, value);
    return !vector_differences(difference, _mm_setzero_si128());
}

/* The canaries of a packed slot whose block has the usual alignment. Up to 15 bytes of the block are overwritten. */
ALWAYS_INLINE void slot_canaries_fill(Address start, size_t size, size_t slack)
{
    __m128i canary = _mm_set1_epi8((char)CANARY_BYTE);
    *(uint64_t *)start = CANARY_WORD;
    vector_store(start + size - 16, canary);
    for (size_t done = 16; unlikely(done < slack); done += 16)
        vector_store(start + size - 16 - done, canary);
}

ALWAYS_INLINE bool slot_canaries_intact(Address start, size_t size, size_t slack)
{
    __m128i canary = _mm_set1_epi8((char)CANARY_BYTE);
    uint64_t damage = *(const uint64_t *)start ^ CANARY_WORD;
    Address last = start + size - 16;
    for (; unlikely(slack > 16); slack -= 16, last -= 16)
        damage |= vector_differences(vector_load(last), canary);
    return (damage | vector_differences(vector_load(last), canary) >> (16 - slack)) == 0;
}

/* For a freed packed slot. */
ALWAYS_INLINE bool slot_poison_intact(Address start, size_t size, uint64_t head)
{
    return pattern_holds(start, size, packed_block_start(start, head) | POISON_BITS);
}
