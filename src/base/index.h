/* A hash table from 64-bit keys to places in some array. All zeros is an empty one. */
#pragma once

#include "base/compiler.h"

#define NOT_INDEXED SIZE_MAX

typedef struct {
    struct IndexEntry *entries;
    size_t count;
    size_t capacity;
} Index;

/* The place that was stored for the key, or NOT_INDEXED. */
size_t index_find(const Index *index, uint64_t key);

/* The same, but a new key is stored with `place`, which is returned. */
size_t index_intern(Index *index, uint64_t key, size_t place);

void index_deinit(Index *index);
