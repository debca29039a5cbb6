/* A look at one slot of the guarded heap, of any placement, for everything that is not a fast path. The metadata may be
 * the agent's own, or a copy in another process. */
#pragma once

#include "layout/heap.h"
#include "layout/incident.h"

typedef struct {
    Zone *zone;
    SpanSlots *slots; /* of its span */
    uint32_t span;
    uint32_t index;
    uint32_t slot_count; /* these two as in its Span */
    uint32_t slot_size;
    Slot *slot;
    Extent *extent; /* NULL in the packed zone */
    uint64_t head;  /* as they were when the look was taken */
    uint64_t history;
    Range area;    /* the slot's accessible bytes */
    Address start; /* of the block that is there, or was there last */
    size_t size;
} Block;

Block block_in_slots(Zone *zone, uint32_t span, const Span *shape, SpanSlots *slots, uint32_t index);

/* The slot before (`step` -1) or after (1) in the same span. */
bool block_beside(const Block *block, int step, Block *beside);

/* The block that a stray access to `address`, in or beside the slot `here`, most likely missed. */
bool block_nearest_to(const Block *here, Address address, Block *block);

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

/* Numbers in the table of threads. */
static inline uint32_t block_allocating_thread(const Block *block)
{
    return block->history % (1 << THREAD_NUMBER_BITS);
}

static inline uint32_t block_freeing_thread(const Block *block)
{
    return (block->history >> HISTORY_FREER_SHIFT) % (1 << THREAD_NUMBER_BITS);
}

static inline StackId block_freeing_stack(const Block *block)
{
    return (StackId)(block->history >> HISTORY_STACK_SHIFT);
}

/* Where the canaries of a live block are, and the poison of a freed one. */
Range block_front_canary(const Block *block);
Range block_tail_canary(const Block *block);
Range block_poison(const Block *block);

/* Whether one of the heap's guards is at this address, which is in or beside the slot. The program may protect pages
 * of its own blocks too. */
bool block_guards(const Block *block, Address address);

BlockFacts block_facts(const Block *block, uint32_t site);

/* What an access outside a live block, or to a freed one, is. `block` may be NULL. */
Kind block_access_kind(const Block *block, Address address);

/* As block_at of the agent. */
typedef bool BlockFinder(void *context, Address address, Block *block);

/* The freed block that a pointer was loaded from, given the address that it led to and the values of registers. */
bool block_of_poison(BlockFinder *find, void *context, Address pointer, const uint64_t *registers, size_t count,
                     Block *block);
