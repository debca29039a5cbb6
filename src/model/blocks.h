/* What is known of a heap's blocks, whichever allocator made them. Strings are owned, and NULL where unknown. */
#pragma once

#include "model/finding.h"

#define MANAGED_HEAP_NAME "managed heap"

typedef enum {
    BLOCK_IN_USE,
    BLOCK_FREE,
    BLOCK_NONE, /* the address is the heap's, but no block is known to be there */
} BlockState;

typedef struct {
    BlockState state;
    Range range;         /* the address may lie just outside it, as in its header or guard */
    bool is_exact;       /* its size is what was asked for, and not rounded up by the allocator */
    bool is_guard;       /* the address is in a guard page */
    char *type;          /* if a vtable or the runtime tells */
    char *remark;        /* such as "in a tcache" or "in the quarantine" */
    CallStack allocated; /* these two are `present` where they were recorded */
    CallStack freed;
} BlockReport;

/* A stretch of memory that the allocator manages: an arena's heap, a zone, a segment. */
typedef struct {
    Range range;
    char *name;
    uint64_t blocks; /* in use */
    uint64_t bytes;
    uint64_t free_blocks;
    uint64_t free_bytes; /* held, though not in use; without what is only reserved */
    uint64_t largest_free;
    uint64_t free_at_end; /* of those: what could be given back */
} HeapArea;

typedef struct {
    Address address; /* of the first thing that is wrong */
    Range suspect;   /* the block that probably did it, as by an overflow; or empty */
    char *text;      /* one sentence */
    bool cut_walk;   /* the blocks beyond it are not known */
} HeapDamage;

/* What keeps a block alive from outside the heap. */
typedef struct {
    const char *kind; /* static: "global", "stack", "register", "thread-local", "mapping", "handle" */
    Address slot;     /* or 0 */
    int tid;          /* or 0 */
    char *name;       /* such as "cache+0x8" or "rbx" */
} HeapRoot;

/* Blocks of one type, one allocation site or one size. */
typedef struct {
    char *name;
    uint64_t key; /* the address of the vtable, the provider's label, or the size */
    uint64_t blocks;
    uint64_t bytes;
    Address example;
    CallStack allocated; /* `present` if they share one */
} BlockGroup;

void block_report_deinit(BlockReport *report);
void heap_damage_deinit(HeapDamage *damage);
void block_group_deinit(BlockGroup *group);
