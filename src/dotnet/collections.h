/* The items of List, Dictionary, HashSet, Queue and Stack, and of what derives from them. */
#pragma once

#include "dotnet/objects.h"

typedef struct {
    const struct CollectionKind *kind; /* NULL if it is none of them, or its fields make no sense */
    uint64_t count;
    bool has_keys;
    ArrayLayout slots;
    uint64_t first;
    uint64_t used; /* the slots from `first` on that hold an item, or once did */
    uint64_t next;
} Collection;

Collection collection_at(Runtime *runtime, Instance object);

/* In the order of `foreach`. False at the end. */
bool collection_next(Runtime *runtime, Collection *collection, Place *key, Place *value);
