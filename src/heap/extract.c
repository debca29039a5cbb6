#include "heap/extract.h"

#include <string.h>

/* No branch depends on a word: which of them are pointers cannot be foreseen. */
size_t extract_make(PageExtract *extract, const uint64_t page[PAGE_WORDS], Range bounds)
{
    size_t count = 0;
    for (size_t part = 0; part < EXTRACT_MASKS; part++) {
        uint64_t mask = 0;
#pragma GCC unroll 64
        for (size_t i = 64; i-- > 0;)
            mask = 2 * mask + (page[64 * part + i] - bounds.start < bounds.end - bounds.start);
        extract->masks[part] = mask;
        extract->before[part] = (uint16_t)count;
        for (; mask; mask &= mask - 1)
            extract->words[count++] = page[64 * part + (size_t)__builtin_ctzll(mask)];
    }
    return count ? sizeof *extract + count * sizeof *extract->words : 0;
}

void extract_expand(const PageExtract *extract, size_t first, size_t end, uint64_t page[PAGE_WORDS])
{
    memset(page + first, 0, (end - first) * sizeof *page);
    uint64_t wanted = UINT64_MAX << first % 64;
    const uint64_t *word =
        extract->words + extract->before[first / 64] + __builtin_popcountll(extract->masks[first / 64] & ~wanted);
    for (size_t part = first / 64; 64 * part < end; part++, wanted = UINT64_MAX) {
        wanted &= end - 64 * part < 64 ? ~(UINT64_MAX << end % 64) : UINT64_MAX;
        for (uint64_t mask = extract->masks[part] & wanted; mask; mask &= mask - 1)
            page[64 * part + (size_t)__builtin_ctzll(mask)] = *word++;
    }
}
