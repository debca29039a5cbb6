/* A page without the words that cannot be pointers. */
#pragma once

#include "base/compiler.h"

enum { PAGE_WORDS = 512, EXTRACT_MASKS = PAGE_WORDS / 64 };

typedef struct {
    uint64_t masks[EXTRACT_MASKS];  /* a bit for each word that is there */
    uint16_t before[EXTRACT_MASKS]; /* how many the earlier masks have */
    uint64_t words[];
} PageExtract;

enum { MAX_EXTRACT_BYTES = sizeof(PageExtract) + PAGE_WORDS * sizeof(uint64_t) };

/* Keeps the words within `bounds`. It needs room for the largest. Returns how many bytes it takes, or 0 for no words.
 */
size_t extract_make(PageExtract *extract, const uint64_t page[PAGE_WORDS], Range bounds);

/* Fills in the words of the page from `first` up to `end`. */
void extract_expand(const PageExtract *extract, size_t first, size_t end, uint64_t page[PAGE_WORDS]);
