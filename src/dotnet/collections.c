#include "dotnet/collections.h"

#include "base/progress.h"

enum { END_OF_CHAIN = -1 }; /* an entry that is free has less than this as its link */

/* The names of its fields, and of those of its entries. */
typedef struct CollectionKind {
    const char *name;
    const char *slots;
    const char *used;
    const char *first;
    const char *free;
    const char *link;
    const char *key;
    const char *value;
    bool is_reversed;
} CollectionKind;

#define GENERIC "System.Collections.Generic."

static const CollectionKind kinds[] = {
    {GENERIC "List", "_items", .used = "_size"},
    {GENERIC "Stack", "_array", "_size", .is_reversed = true},
    {GENERIC "Queue", "_array", "_size", .first = "_head"},
    {GENERIC "Dictionary", "_entries", "_count", .free = "_freeCount", .link = "next", .key = "key", .value = "value"},
    {GENERIC "HashSet", "_entries", "_count", .free = "_freeCount", .link = "Next", .value = "Value"},
};

static uint64_t number_named(Runtime *runtime, Instance object, const char *name)
{
    return name ? (uint64_t)field_number(runtime, object, name) : 0;
}

static Collection read_as(Runtime *runtime, Instance object, const CollectionKind *kind)
{
    ArrayLayout slots = array_layout(runtime, field_instance(runtime, object, kind->slots));
    uint64_t used = number_named(runtime, object, kind->used), gone = number_named(runtime, object, kind->free),
             first = number_named(runtime, object, kind->first);
    if (!type_field(runtime, object.type, kind->used) || used > slots.count || gone > used || first > slots.count)
        return (Collection){0};
    return (Collection){kind, used - gone, kind->key != NULL, slots, first, used, 0};
}

Collection collection_at(Runtime *runtime, Instance object)
{
    for (size_t i = 0; object.object && i < COUNT_OF(kinds); i++)
        if (type_is_a(runtime, object.type, kinds[i].name))
            return read_as(runtime, object, &kinds[i]);
    return (Collection){0};
}

static Place place_named(Runtime *runtime, Instance entry, const char *name)
{
    return field_place(runtime, entry, name ? type_field(runtime, entry.type, name) : NULL, 0);
}

bool collection_next(Runtime *runtime, Collection *collection, Place *key, Place *value)
{
    const CollectionKind *kind = collection->kind;
    while (collection->next < collection->used && !progress_is_cancelled()) {
        uint64_t step = collection->next++, index = kind->is_reversed ? collection->used - 1 - step : step;
        *key = (Place){0};
        *value = array_place(&collection->slots, (collection->first + index) % collection->slots.count);
        if (!kind->link)
            return true;
        Instance entry = place_instance(runtime, *value);
        *key = place_named(runtime, entry, kind->key);
        *value = place_named(runtime, entry, kind->value);
        if (field_number(runtime, entry, kind->link) >= END_OF_CHAIN)
            return true;
    }
    return false;
}
