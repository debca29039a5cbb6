/* Every block of a heap by its number, with the group that it belongs to. */
#pragma once

#include "base/index.h"
#include "heap/digraph.h"
#include "heap/provider.h"

typedef enum { GROUP_BY_VTABLE, GROUP_BY_LABEL, GROUP_BY_SIZE, GROUP_KINDS } GroupKind;

typedef struct {
    GroupKind kind;
    uint64_t key;
    uint64_t label; /* that all its blocks have, or 0 */
    char *name;     /* see inventory_name */
} Group;

typedef struct {
    Address start;
    uint32_t size;  /* at most UINT32_MAX; see inventory_range */
    uint32_t group; /* 0: the number has no block */
} InventoryRow;

typedef struct {
    HeapProvider *provider;
    InventoryRow *rows;
    VECTOR(Group) groups;
    Index places[GROUP_KINDS]; /* by key; 0 for a word that is no vtable's address */
    VECTOR(Range) large;       /* the blocks whose size a row cannot hold */
    Index large_places;        /* by number */
    VECTOR(Node) pinned;
} Inventory;

/* It must be deinitialized even after an error. */
Error *inventory_take(Inventory *inventory, HeapProvider *provider, const Scene *scene, WordSource pointers);
void inventory_deinit(Inventory *inventory);

static inline Range inventory_range(const Inventory *inventory, Node block)
{
    const InventoryRow *row = &inventory->rows[block];
    return likely(row->size < UINT32_MAX) ? (Range){row->start, row->start + row->size}
                                          : inventory->large.items[index_find(&inventory->large_places, block)];
}

/* Of a group. It lasts as long as the inventory. */
const char *inventory_name(Inventory *inventory, size_t group);

/* The type that the block's vtable gives, or NULL. The caller frees it. */
char *block_vtable_type(const Scene *scene, WordSource pointers, Range block);
