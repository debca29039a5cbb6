/* The groups of a heap's blocks, and every block by its number. The rows take twelve bytes a block, so they are filled
 * only for a question that needs them. */
#pragma once

#include "base/index.h"
#include "heap/digraph.h"
#include "heap/provider.h"

typedef enum { GROUP_BY_VTABLE, GROUP_BY_LABEL, GROUP_BY_SIZE, GROUP_KINDS } GroupKind;

typedef struct {
    GroupKind kind;
    uint64_t key;
    uint64_t label; /* that all its blocks have, or 0 */
    char *name;     /* see roster_name */
} Group;

enum { ROW_START_BITS = 48, ROW_SIZE_BITS = 16, ROW_IS_LARGE = (1 << ROW_SIZE_BITS) - 1 };

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t place; /* the start, and below it the size; see roster_range */
    uint32_t group; /* 0: the number has no block */
} RosterRow;

typedef struct {
    HeapProvider *provider;
    RosterRow *rows; /* NULL until they are taken */
    VECTOR(Group) groups;
    Index places[GROUP_KINDS]; /* by key; 0 for a word that is no vtable's address */
    VECTOR(Range) large;       /* the places that a row cannot hold; it has their index instead */
    VECTOR(Node) pinned;
} Roster;

void roster_init(Roster *roster, HeapProvider *provider);
void roster_deinit(Roster *roster);

/* Fills the rows, unless that has been done. */
Error *roster_take(Roster *roster, const Scene *scene, WordSource pointers);

/* Visits every block without the rows. One visit may stand for `count` blocks of one size, of which this is the first.
 */
typedef void GroupVisitor(void *context, size_t group, Range block, uint64_t count);
Error *roster_survey(Roster *roster, const Scene *scene, WordSource pointers, GroupVisitor *visit, void *context);

/* These two need the rows, or a provider that has `numbered`. */
size_t roster_group(Roster *roster, Node block);

static inline Range roster_range(const Roster *roster, Node block)
{
    if (unlikely(!roster->rows))
        return roster->provider->numbered(roster->provider, block).block.range;
    uint64_t place = roster->rows[block].place, start = place >> ROW_SIZE_BITS, size = place & ROW_IS_LARGE;
    return likely(size != ROW_IS_LARGE) ? (Range){start, start + size} : roster->large.items[start];
}

/* Of a group. It lasts as long as the roster. */
const char *roster_name(Roster *roster, size_t group);

/* The type that the block's vtable gives, or NULL. The caller frees it. */
char *block_vtable_type(const Scene *scene, WordSource pointers, Range block);
