/* A look at one slot, of any placement, for everything that is not a fast path. */
#pragma once

#include "agent/heap/zones.h"
#include "agent/report.h"

/* A thread may be stopped anywhere by a check for leaks. This makes the compiler keep the pointer itself, and not
 * something that it could be worked out from, on the way to here and from here on. */
#define HOLD_POINTER(address) __asm__ volatile("" : "+r"(address) : : "memory")

typedef struct {
    Zone *zone;
    uint32_t span;
    uint32_t index;
    Slot *slot;
    Extent *extent; /* NULL in the packed zone */
    uint64_t head;  /* as they were when the look was taken */
    uint64_t history;
    Range area;    /* the slot's accessible bytes */
    Address start; /* of the block that is there, or was there last */
    size_t size;
} Block;

/* The slot that holds `address`, or the nearest in its span. False if that span holds no slots. */
bool block_at(Address address, Block *block);

Block block_in_span(Zone *zone, uint32_t span, uint32_t index);

/* The slot before (`step` -1) or after (1) in the same span. */
bool block_beside(const Block *block, int step, Block *beside);

/* The block that a stray access to `address` most likely missed. */
bool block_nearest(Address address, Block *block);

static inline bool block_is(const Block *block, unsigned state)
{
    return slot_state(block->head) == state;
}

static inline Address block_end(const Block *block)
{
    return block->start + block->size;
}

static inline Family head_family(uint64_t head)
{
    return (head & SLOT_FAMILY_MASK) >> SLOT_FAMILY_SHIFT;
}

static inline Family block_family(const Block *block)
{
    return head_family(block->head);
}

/* Where the canaries of a live block are, and the poison of a freed one. */
Range block_front_canary(const Block *block);
Range block_tail_canary(const Block *block);
Range block_poison(const Block *block);

/* A report about a block, with its facts and stacks. `block` may be NULL. */
Report block_report(const Block *block, Kind kind, Address address);

/* The same for a bad access, whose kind follows from where it lands. */
Report block_access_report(const Block *block, Address address, Access access, Noticed noticed);

void report_add_neighbour(Report *report, const Block *neighbour);
