/* A small non-cryptographic hash. Site IDs are made with it and users keep those, so its results must never change. */
#pragma once

#include "base/compiler.h"

ALWAYS_INLINE uint64_t hash_word(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0x2d358dccaa6c78a5U) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = hash_word(hash, ((const uint8_t *)data)[i]);
    return hash;
}

/* `text` may be NULL. */
static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    while (text && *text)
        hash = hash_word(hash, (uint8_t)*text++);
    return hash_word(hash, 0);
}
