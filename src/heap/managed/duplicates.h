/* The strings of the managed heap, grouped by their text. */
#pragma once

#include "heap/provider.h"

typedef struct {
    Address example;
    uint64_t size; /* of each, in bytes */
    uint64_t count;
    uint32_t length;
} StringGroup;

typedef VECTOR(StringGroup) StringGroups;

static inline uint64_t string_group_waste(const StringGroup *group)
{
    return (group->count - 1) * group->size;
}

/* Those that start in `range` and have at least `least` characters; the most wasteful first, and then the largest.
 * Texts are compared by their length and a 64-bit hash. The subject must be still. The caller frees the items. */
StringGroups managed_string_groups(HeapProvider *provider, Range range, uint64_t least);
