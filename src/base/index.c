#include "base/index.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"

typedef struct IndexEntry {
    uint64_t key;
    size_t after_place; /* 0: unused */
} IndexEntry;

static IndexEntry *entry_for(const Index *index, uint64_t key)
{
    for (size_t i = hash_word(0, key);; i++) {
        IndexEntry *entry = &index->entries[i & (index->capacity - 1)];
        if (!entry->after_place || entry->key == key)
            return entry;
    }
}

size_t index_find(const Index *index, uint64_t key)
{
    return index->count ? entry_for(index, key)->after_place - 1 : NOT_INDEXED;
}

static void grow(Index *index)
{
    Index old = *index;
    index->capacity = max_u64(16, 2 * old.capacity);
    index->entries = allocate(index->capacity, sizeof(IndexEntry));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].after_place)
            *entry_for(index, old.entries[i].key) = old.entries[i];
    index_deinit(&old);
}

size_t index_intern(Index *index, uint64_t key, size_t place)
{
    if (2 * index->count >= index->capacity)
        grow(index);
    IndexEntry *entry = entry_for(index, key);
    if (!entry->after_place) {
        *entry = (IndexEntry){key, place + 1};
        index->count++;
    }
    return entry->after_place - 1;
}

void index_deinit(Index *index)
{
    free(index->entries);
}
